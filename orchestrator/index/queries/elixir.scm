(call
  target: (identifier) @_call
  (arguments . (alias) @name)
  (do_block) @body
  (#any-of? @_call "defmodule" "defprotocol" "defimpl")) @definition.module
(call
  target: (identifier) @_call
  (arguments
    .
    [
      (identifier) @name
      (call target: (identifier) @name)
      (binary_operator left: (call target: (identifier) @name) operator: "when")
    ]
    (keywords)? @body)
  (do_block)? @body
  (#any-of? @_call "def" "defp" "defmacro" "defmacrop" "defguard" "defguardp" "defdelegate")) @definition.function
(unary_operator
  operand: (call
    target: (identifier) @_call
    (arguments (binary_operator left: [(identifier) @name (call target: (identifier) @name)] "::" @body)))
  (#any-of? @_call "type" "typep" "opaque")) @definition.type
(unary_operator
  operand: (call
    target: (identifier) @_call
    (arguments
      (binary_operator
        left: [(call target: (identifier) @name) (binary_operator left: (call target: (identifier) @name))])))
  (#any-of? @_call "callback" "macrocallback")) @definition.prototype
(call
  target: (identifier) @_call
  (arguments . (string) @name)
  (do_block) @body
  (#any-of? @_call "describe" "test")) @definition.test

(call
  target: (identifier) @_call
  (arguments . [(alias) (dot)] @import)
  (#any-of? @_call "alias" "import" "require" "use"))

(unary_operator
  operand: (call target: (identifier) @_name (arguments [(string) (sigil)]))
  (#eq? @_name "moduledoc")) @docstring
(unary_operator
  operand: (call target: (identifier) @_name (arguments [(string) (sigil)]))
  (#any-of? @_name "doc" "typedoc")) @comment
(unary_operator operand: (call target: (identifier) @_name) (#any-of? @_name "spec" "impl" "tag")) @attribute
(comment) @comment
