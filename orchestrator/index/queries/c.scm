; Also the first half of the C++ and Objective-C queries.
(function_definition
  declarator: [
    (function_declarator declarator: (_) @name)
    (_ (function_declarator declarator: (_) @name))
    (_ (pointer_declarator (function_declarator declarator: (_) @name)))
  ]
  (#not-match? @name "^(TEST|TEST_F|TEST_P|TYPED_TEST)$")) @definition.function
(declaration
  declarator: [
    (function_declarator declarator: (identifier) @name)
    (_ (function_declarator declarator: (identifier) @name))
    (_ (pointer_declarator (function_declarator declarator: (identifier) @name)))
  ]) @definition.prototype
(struct_specifier name: (_) @name body: (_)) @definition.struct
(union_specifier name: (_) @name body: (_)) @definition.struct
(enum_specifier name: (_) @name body: (_)) @definition.enum
(enumerator name: (_) @name value: (_)? @body) @definition.constant
(type_definition type: (_ body: (_) @body) declarator: (type_identifier) @name) @definition.type
(type_definition declarator: (_) @declarator) @definition.type
(translation_unit (declaration declarator: (_) @declarator) @definition.variable)
(declaration_list (declaration declarator: (_) @declarator) @definition.variable)
(preproc_function_def name: (_) @name value: (_)? @body) @definition.macro
(preproc_def name: (_) @name value: (_) @body) @definition.constant

(preproc_include path: (_) @import)
(comment) @comment
