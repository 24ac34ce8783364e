(class_specifier name: (_) @name body: (_)) @definition.class
(namespace_definition name: (_) @name) @definition.module
(alias_declaration name: (_) @name) @definition.type
(concept_definition name: (_) @name) @definition.type
(field_declaration
  declarator: [
    (function_declarator declarator: [(field_identifier) (operator_name)] @name)
    (_ (function_declarator declarator: [(field_identifier) (operator_name)] @name))
  ]) @definition.prototype
(field_declaration
  (storage_class_specifier)
  declarator: (_) @declarator
  default_value: (_) @body) @definition.constant
(function_definition declarator: (operator_cast "operator" @name)) @definition.function
(function_definition
  declarator: (function_declarator
    declarator: (identifier) @_macro
    parameters: (parameter_list . (_) @owner . (_) @name))
  (#any-of? @_macro "TEST" "TEST_F" "TEST_P" "TYPED_TEST")) @definition.test

(template_declaration "template" @attribute parameters: (_) @attribute)
