(function_declaration name: (method_index_expression) @name) @definition.method
(function_declaration name: (_) @name) @definition.function
(assignment_statement (variable_list . name: (_) @name) (expression_list . value: (_) @function)) @definition.function
(field name: [(identifier) (string)] @name value: (_) @function) @definition.function

(function_call name: (identifier) @_call arguments: (arguments . (string) @import) (#eq? @_call "require"))

(comment) @comment
