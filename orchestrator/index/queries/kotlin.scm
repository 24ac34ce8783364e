(class_declaration "interface" name: (_) @name) @definition.interface
(class_declaration name: (_) @name (enum_class_body) @body) @definition.enum
(class_declaration name: (_) @name) @definition.class
(object_declaration name: (_) @name) @definition.object
(enum_entry (identifier) @name (value_arguments)? @body) @definition.constant
(class_parameter ["val" "var"] (identifier) @name "="? @body) @definition.property
(function_declaration name: (_) @name (function_body)? @body) @definition.function
(type_alias type: (identifier) @name) @definition.type
(property_declaration (variable_declaration (identifier) @name) "="? @body) @definition.property

(import (qualified_identifier) @import)

(annotation) @attribute
[(line_comment) (block_comment)] @comment
