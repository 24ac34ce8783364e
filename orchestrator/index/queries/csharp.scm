(class_declaration name: (_) @name) @definition.class
(record_declaration name: (_) @name) @definition.class
(struct_declaration name: (_) @name) @definition.struct
(interface_declaration name: (_) @name) @definition.interface
(enum_declaration name: (_) @name) @definition.enum
(enum_member_declaration name: (_) @name value: (_)? @body) @definition.constant
(delegate_declaration name: (_) @name) @definition.type
(method_declaration name: (_) @name) @definition.method
(constructor_declaration name: (_) @name) @definition.method
(local_function_statement name: (_) @name) @definition.function
(operator_declaration "operator" @name) @definition.method
(conversion_operator_declaration "operator" @name) @definition.method
(indexer_declaration "this" @name [(accessor_list) (arrow_expression_clause)] @body) @definition.property
(event_declaration name: (_) @name (accessor_list) @body) @definition.property
(event_field_declaration (variable_declaration (variable_declarator name: (_) @name))) @definition.property
(property_declaration name: (_) @name [(accessor_list) (arrow_expression_clause)] @body) @definition.property
(field_declaration
  (modifier) @_modifier
  (variable_declaration (variable_declarator name: (_) @name "=" @body))
  (#any-of? @_modifier "const" "static")) @definition.constant

(using_directive [(qualified_name) (identifier)] @import .)

(attribute_list) @attribute
[(comment) (documentation_comment)] @comment
