//! The parts of the runtime's interfaces that replace the code of methods.

use super::com::call;
use super::*;

/// A method, with all its instantiations.
pub type MethodKey = (ModuleId, Token);

/// `IMetaDataEmit`: adds rows to one module's metadata.
#[derive(Clone, Copy)]
pub struct Emitter(Interface);

/// `ICorProfilerFunctionControl`: takes the new code of one method.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct FunctionControl(Interface);

impl Info {
    pub fn loaded_modules(self) -> Option<Vec<ModuleId>> {
        let (mut list, mut count) = (Interface::NULL, 0u32);
        call!(self.0, 66, &raw mut list)?;
        call!(list, 6, &raw mut count)?;
        let mut modules = vec![0; count as usize];
        call!(list, 7, count, modules.as_mut_ptr(), &raw mut count)?;
        call!(list, 2);
        Some(modules)
    }

    /// `None` for a method without IL.
    pub fn body(self, (module, token): MethodKey) -> Option<Vec<u8>> {
        let (mut start, mut length) = (std::ptr::null::<u8>(), 0u32);
        call!(self.0, 22, module, token, &raw mut start, &raw mut length)?;
        // SAFETY: the runtime has just given this range of the module's image.
        Some(unsafe { items(start, length) }.to_vec())
    }

    /// Has the methods, and those that have inlined them, compiled anew at their next call.
    pub fn request_new_code(self, methods: &[MethodKey]) -> Option<()> {
        const NO_INLINING_AND_TELL_OF_INLINERS: u32 = 3;
        let (modules, tokens): (Vec<_>, Vec<_>) = methods.iter().copied().unzip();
        let (flags, count) = (NO_INLINING_AND_TELL_OF_INLINERS, methods.len() as u32);
        call!(self.version_10()?, 96, flags, count, modules.as_ptr(), tokens.as_ptr())
    }

    pub fn request_own_code(self, methods: &[MethodKey]) -> Option<()> {
        let (modules, tokens): (Vec<_>, Vec<_>) = methods.iter().copied().unzip();
        let mut statuses = vec![OK; methods.len()];
        call!(self.0, 74, methods.len() as u32, modules.as_ptr(), tokens.as_ptr(), statuses.as_mut_ptr())
    }

    /// Loads the class if need be, so it is refused where a collection cannot start.
    pub fn load_class(self, (module, token): (ModuleId, Token), arguments: &[ClassId]) -> Option<ClassId> {
        let mut class = 0;
        call!(self.0, 43, module, token, arguments.len() as u32, arguments.as_ptr(), &raw mut class)?;
        Some(class)
    }

    pub fn emitter(self, module: ModuleId) -> Option<Emitter> {
        const WRITE: u32 = 1;
        self.open_metadata(module, WRITE, Guid::new(0xba3fee4c_ecb9_4e41_83b7_183fa41cd859)).map(Emitter)
    }
}

impl Emitter {
    /// The token for the signature of an indirect call, or of locals.
    pub fn signature(self, blob: &[u8]) -> Option<Token> {
        let mut token = 0;
        call!(self.0, 23, blob.as_ptr(), blob.len() as u32, &raw mut token).map(|()| token)
    }

    pub fn type_(self, blob: &[u8]) -> Option<Token> {
        let mut token = 0;
        call!(self.0, 26, blob.as_ptr(), blob.len() as u32, &raw mut token).map(|()| token)
    }
}

impl FunctionControl {
    /// `offsets` pairs old with new, so that stack traces keep their line numbers.
    pub fn set_body(self, body: &[u8], offsets: &[[u32; 2]]) -> Option<()> {
        const ACCURATE: u32 = 1;
        let map: Vec<[u32; 3]> = offsets.iter().map(|&[old, new]| [old, new, ACCURATE]).collect();
        call!(self.0, 4, body.len() as u32, body.as_ptr())?;
        call!(self.0, 5, map.len() as u32, map.as_ptr())
    }
}
