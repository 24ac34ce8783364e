"""Pages where people see and correct what agents are told. They parse, call a use case, and show."""
