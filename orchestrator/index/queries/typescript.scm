(abstract_class_declaration name: (_) @name) @definition.class
(interface_declaration name: (_) @name) @definition.interface
(enum_declaration name: (_) @name) @definition.enum
(type_alias_declaration name: (_) @name value: (_) @body) @definition.type
(internal_module name: (_) @name) @definition.module
(module name: (_) @name) @definition.module
(function_signature name: (_) @name) @definition.function
(method_signature name: (_) @name) @definition.method
(abstract_method_signature name: (_) @name) @definition.method
(public_field_definition name: (_) @name value: (_) @function) @definition.method
(public_field_definition "static" name: (_) @name value: (_) @body) @definition.constant
(enum_body name: (_) @name @definition.constant)
(enum_assignment name: (_) @name value: (_) @body) @definition.constant

(import_require_clause source: (string) @import)
