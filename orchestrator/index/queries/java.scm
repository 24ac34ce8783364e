(class_declaration name: (_) @name) @definition.class
(record_declaration name: (_) @name) @definition.class
(interface_declaration name: (_) @name) @definition.interface
(annotation_type_declaration name: (_) @name) @definition.interface
(enum_declaration name: (_) @name) @definition.enum
(enum_constant name: (_) @name arguments: (_)? @body) @definition.constant
(method_declaration name: (_) @name) @definition.method
(constructor_declaration name: (_) @name) @definition.method
(annotation_type_element_declaration name: (_) @name) @definition.method
(constant_declaration declarator: (variable_declarator name: (_) @name value: (_) @body)) @definition.constant
(field_declaration
  (modifiers "static")
  declarator: (variable_declarator name: (_) @name value: (_) @body)) @definition.constant

(import_declaration [(scoped_identifier) (identifier)] @import)

[(annotation) (marker_annotation)] @attribute
[(line_comment) (block_comment)] @comment
