(function_item name: (_) @name) @definition.function
(function_signature_item name: (_) @name) @definition.function
(struct_item name: (_) @name) @definition.struct
(union_item name: (_) @name) @definition.struct
(enum_item name: (_) @name) @definition.enum
(enum_variant name: (_) @name value: (_)? @body) @definition.constant
(trait_item name: (_) @name) @definition.trait
(impl_item type: (reference_type type: (_) @name)) @definition.impl
(impl_item type: [(type_identifier) (generic_type) (scoped_type_identifier) (primitive_type)] @name) @definition.impl
(type_item name: (_) @name) @definition.type
(mod_item name: (_) @name body: (_)) @definition.module
(macro_definition name: (_) @name) @definition.macro
(const_item name: (_) @name value: (_)? @body) @definition.constant
(static_item name: (_) @name value: (_)? @body) @definition.variable

(use_declaration argument: [(identifier) (scoped_identifier) (use_wildcard)] @import)
(use_declaration argument: (use_as_clause path: (_) @import))
(use_declaration
  argument: (scoped_use_list
    path: (_) @import
    list: (use_list
      [(identifier) @member (self) @member (scoped_identifier) @member (scoped_use_list) @member
       (use_wildcard) @member (use_as_clause path: (_) @member)])))
(extern_crate_declaration name: (_) @import)
(mod_item name: (_) @import !body)

(line_comment inner: (_)) @docstring
(attribute_item) @attribute
[(line_comment !inner) (block_comment)] @comment

; Items inside macros such as `cfg_net! { ... }`.
(source_file (macro_invocation (token_tree . "{") @embedded))
(declaration_list (macro_invocation (token_tree . "{") @embedded))
