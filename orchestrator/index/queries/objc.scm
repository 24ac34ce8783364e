(class_interface "@interface" . (identifier) @name category: (_)) @definition.extension
(class_implementation "@implementation" . (identifier) @name category: (_)) @definition.extension
(class_interface "@interface" . (identifier) @name) @definition.class
(class_implementation "@implementation" . (identifier) @name) @definition.impl
(protocol_declaration "@protocol" . (identifier) @name) @definition.interface
(method_declaration (identifier) @name ";" @body) @definition.prototype @selector
(method_definition (identifier) @name (compound_statement) @body) @definition.method @selector
(property_declaration (struct_declaration (struct_declarator (_) @declarator))) @definition.property
(implementation_definition (declaration declarator: (_) @declarator) @definition.variable)

(module_import path: (_) @import)
