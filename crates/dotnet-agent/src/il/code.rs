//! Writes instructions.

use super::opcode::*;

/// Instructions without branches.
#[derive(Clone, Debug, Default)]
pub struct Code(pub Vec<u8>);

impl Code {
    pub(super) fn put(&mut self, opcode: &[u8], operand: &[u8]) -> &mut Self {
        self.0.extend_from_slice(opcode);
        self.0.extend_from_slice(operand);
        self
    }

    /// Loads a native integer.
    pub fn constant(&mut self, value: usize) -> &mut Self {
        self.put(&[LOAD_INT64], &(value as u64).to_le_bytes()).put(&[TO_NATIVE_INTEGER], &[])
    }

    /// Loads an argument's address as a native integer. `this` is the first argument.
    pub fn argument_address(&mut self, index: u16) -> &mut Self {
        self.put(&[EXTENDED, ARGUMENT_ADDRESS], &index.to_le_bytes()).put(&[TO_NATIVE_INTEGER], &[])
    }

    pub fn local_address(&mut self, index: u16) -> &mut Self {
        self.put(&[EXTENDED, LOCAL_ADDRESS], &index.to_le_bytes()).put(&[TO_NATIVE_INTEGER], &[])
    }

    /// Pairs the address that was loaded with a type.
    pub fn with_type(&mut self, token: u32) -> &mut Self {
        self.put(&[MAKE_TYPED_REFERENCE], &token.to_le_bytes())
    }

    /// Calls the function at an address, with the signature that a token stands for.
    pub fn call(&mut self, function: usize, signature: u32) -> &mut Self {
        self.constant(function).put(&[CALL_INDIRECT], &signature.to_le_bytes())
    }
}
