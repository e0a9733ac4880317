"""Unity's formats: protobuf messages to and from arrays, and `.demo` files."""
