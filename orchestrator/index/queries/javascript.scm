(field_definition property: (_) @name value: (_) @function) @definition.method
