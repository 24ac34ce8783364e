(class_definition name: (_) @name) @definition.class
(object_definition name: (_) @name) @definition.object
(package_object name: (_) @name) @definition.object
(trait_definition name: (_) @name) @definition.trait
(enum_definition name: (_) @name) @definition.enum
[(simple_enum_case name: (_) @name) (full_enum_case name: (_) @name)] @definition.constant
(function_definition name: (_) @name) @definition.function
(function_declaration name: (_) @name) @definition.function
(type_definition name: (_) @name) @definition.type
(given_definition name: (_) @name) @definition.variable
(val_definition pattern: (identifier) @name value: (_) @body) @definition.property
(var_definition pattern: (identifier) @name value: (_) @body) @definition.property
(val_declaration name: (_) @name) @definition.property

(import_declaration) @import

(annotation) @attribute
[(comment) (block_comment)] @comment
