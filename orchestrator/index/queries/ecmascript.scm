; What JavaScript and TypeScript share.
(class_declaration name: (_) @name) @definition.class
(function_declaration name: (_) @name) @definition.function
(generator_function_declaration name: (_) @name) @definition.function
(function_expression name: (_) @name) @definition.function
(method_definition name: (_) @name) @definition.method

(variable_declarator name: (identifier) @name value: (class body: (_) @body)) @definition.class
(assignment_expression left: (member_expression) @name right: (class body: (_) @body)) @definition.class
(export_statement "default" @name value: (class body: (_) @body)) @definition.class
(variable_declarator name: (identifier) @name value: (_) @function) @definition.function
(assignment_expression left: (member_expression) @name right: (_) @function) @definition.function
(pair key: [(property_identifier) (string)] @name value: (_) @function) @definition.method
(export_statement "default" @name value: (_) @function) @definition.function
(export_statement
  declaration: (_ (variable_declarator name: (identifier) @name value: (_) @body) @definition.variable))
(export_statement
  declaration: (_
    (variable_declarator
      name: (_ [(shorthand_property_identifier_pattern) @name (pair_pattern value: (identifier) @name) (identifier) @name])
      value: (_) @body) @definition.variable))
(program
  (_ (variable_declarator name: (identifier) @name value: (_) @body) @definition.variable)
  (#not-match? @body "^require\\("))
(program
  (_ (variable_declarator name: (array_pattern (identifier) @name) value: (_) @body) @definition.variable))
(program (_ (variable_declarator name: (identifier) @name !value) @definition.variable))
(assignment_expression
  left: (member_expression) @name
  right: (_) @body
  (#match? @name "^(module\\.)?exports\\.[^.]+$")
  (#not-match? @body "^(void 0|exports\\.)")) @definition.variable

(call_expression
  function: (identifier) @_call
  arguments: (arguments . (string) @name . [(arrow_function) (function_expression)] @body)
  (#any-of? @_call "describe" "it" "test")) @definition.test
(call_expression
  function: [(member_expression) @_call (call_expression function: (member_expression) @_call)]
  arguments: (arguments . (string) @name . [(arrow_function) (function_expression)] @body)
  (#match? @_call "^(describe|it|test)\\.(each|only|skip|describe|concurrent|serial)")) @definition.test

(import_statement source: (string) @import)
(export_statement source: (string) @import)
(call_expression function: (import) arguments: (arguments . (string) @import))
(call_expression function: (identifier) @_call arguments: (arguments . (string) @import .) (#eq? @_call "require"))

(decorator) @attribute
(comment) @comment
