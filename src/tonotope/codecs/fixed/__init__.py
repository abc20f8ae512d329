"""`fixed-K`: a codec with an integer decoder of finite memory. docs/fixed-specification.md defines it."""
