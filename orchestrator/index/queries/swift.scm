(class_declaration declaration_kind: "struct" name: (_) @name) @definition.struct
(class_declaration declaration_kind: "enum" name: (_) @name) @definition.enum
(enum_entry name: (_) @name) @definition.constant
(class_declaration declaration_kind: "extension" name: (_) @name) @definition.extension
(class_declaration name: (_) @name) @definition.class
(protocol_declaration name: (_) @name) @definition.interface
(function_declaration name: (simple_identifier) @name) @definition.function
(protocol_function_declaration name: (simple_identifier) @name) @definition.function
(init_declaration "init" @name) @definition.method
(subscript_declaration "subscript" @name) @definition.method
(protocol_property_declaration name: (pattern (simple_identifier) @name)) @definition.property
(typealias_declaration "typealias" . (type_identifier) @name) @definition.type
(property_declaration name: (pattern (simple_identifier) @name) "="? @body) @definition.property

(import_declaration (identifier) @import)

(attribute) @attribute
[(comment) (multiline_comment)] @comment
