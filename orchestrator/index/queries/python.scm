(class_definition name: (identifier) @name) @definition.class
(function_definition name: (identifier) @name) @definition.function
(type_alias_statement left: (type) @name right: (_) @body) @definition.type
(module (expression_statement (assignment left: (identifier) @name right: (_) @body) @definition.variable))
(module
  (expression_statement (assignment left: (pattern_list (identifier) @name) right: (_) @body) @definition.variable))
(module
  [(if_statement (block (expression_statement (assignment left: (identifier) @name right: (_) @body) @definition.variable)))
   (try_statement (block (expression_statement (assignment left: (identifier) @name right: (_) @body) @definition.variable)))
   (try_statement (else_clause (block (expression_statement (assignment left: (identifier) @name right: (_) @body) @definition.variable))))
   (if_statement (else_clause (block (expression_statement (assignment left: (identifier) @name right: (_) @body) @definition.variable))))])
(class_definition
  body: (block (expression_statement (assignment left: (identifier) @name right: (_) @body) @definition.constant))
  (#match? @name "^[A-Z][A-Z0-9_]*$"))

(import_statement name: [(dotted_name) @import (aliased_import name: (_) @import)])
(import_from_statement
  module_name: (_) @import
  [name: (dotted_name) @member (aliased_import name: (_) @member) (wildcard_import)])

(module . (comment)* . (expression_statement . (string) @docstring .))
(class_definition body: (block . (expression_statement . (string) @docstring .)))
(function_definition body: (block . (expression_statement . (string) @docstring .)))
(decorator) @attribute
(comment) @comment
