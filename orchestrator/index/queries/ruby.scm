(class name: (_) @name) @definition.class
(module name: (_) @name) @definition.module
(method name: (_) @name) @definition.method
(singleton_method name: (_) @name) @definition.method
(assignment left: [(constant) (scope_resolution)] @name right: (_) @body) @definition.constant
(alias name: (_) @name) @definition.method
(call
  !receiver
  method: (identifier) @_call
  arguments: (argument_list (simple_symbol) @name)
  (#any-of? @_call "attr_reader" "attr_writer" "attr_accessor")) @definition.property
(call
  !receiver
  method: (identifier) @_call
  arguments: (argument_list . (simple_symbol) @name)
  (#any-of? @_call "alias_method" "define_method")) @definition.method
(call
  !receiver
  method: (identifier) @_call
  arguments: (argument_list . (simple_symbol) @name . (lambda body: (_) @body))
  (#eq? @_call "scope")) @definition.method
(call
  method: (identifier) @_call
  arguments: (argument_list . [(string) (constant) (scope_resolution)] @name)
  block: (_) @body
  (#any-of? @_call "describe" "context" "it" "test")) @definition.test

(call
  method: (identifier) @_call
  arguments: (argument_list . (string) @import)
  (#any-of? @_call "require" "require_relative"))

(comment) @comment
