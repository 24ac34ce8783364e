(field_definition property: (_) @name value: (_) @function) @definition.method
(field_definition "static" property: (_) @name value: (_) @body) @definition.constant
