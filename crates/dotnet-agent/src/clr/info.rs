//! `ICorProfilerInfo4`, and a few methods of `ICorProfilerInfo10`.

use super::com::{call, filled, text};
use super::*;

/// The bits of `COR_PRF_MONITOR`.
pub mod monitor {
    pub const CLASS_LOADS: u32 = 0x2;
    pub const MODULE_LOADS: u32 = 0x4;
    pub const JIT_COMPILATION: u32 = 0x20;
    pub const EXCEPTIONS: u32 = 0x40;
    pub const THREADS: u32 = 0x200;
    pub const CODE_TRANSITIONS: u32 = 0x800;
    pub const ENTER_LEAVE: u32 = 0x1000;
    pub const SUSPENDS: u32 = 0x1_0000;
    pub const CACHE_SEARCHES: u32 = 0x2_0000;
    pub const REJIT: u32 = 0x4_0000;
    pub const ARGUMENTS_RESULT_AND_FRAME: u32 = 0x0e00_0000;
    pub const DISABLE_NGEN_IMAGES: u32 = 0x8000_0000;
}

#[derive(Clone, Copy)]
pub struct Info(pub(super) Interface);

pub struct FunctionInfo {
    /// 0 where the runtime does not tell.
    pub class: ClassId,
    pub module: ModuleId,
    pub token: Token,
    pub arguments: Vec<ClassId>,
}

impl From<MethodKey> for FunctionInfo {
    fn from((module, token): MethodKey) -> Self {
        Self { class: 0, module, token, arguments: Vec::new() }
    }
}

/// The bits of `COR_PRF_MODULE_FLAGS`.
pub mod module_flag {
    pub const ON_DISK: u32 = 0x1;
    pub const DYNAMIC: u32 = 0x4;
    pub const COLLECTIBLE: u32 = 0x8;
    pub const FLAT_LAYOUT: u32 = 0x20;
}

pub struct ClassInfo {
    pub module: ModuleId,
    pub token: Token,
    /// 0 for `System.Object` and interfaces.
    pub parent: ClassId,
    pub arguments: Vec<ClassId>,
}

pub struct ArrayInfo {
    pub element_type: u8,
    pub element: ClassId,
    pub rank: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum StaticKind {
    Ordinary,
    PerThread,
    PerContext,
    InImage,
}

/// Where a stretch of memory with an argument or result starts.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Range {
    start: usize,
    length: u32,
}

impl Info {
    pub fn new(unknown: Interface) -> Option<Self> {
        unknown.query(Guid::new(0x0d8fdcaa_6257_47bf_b1bf_94dac88466ee)).map(Self)
    }

    pub(super) fn version_10(self) -> Option<Interface> {
        self.0.query(Guid::new(0x2f1b5152_c869_40c9_aa5f_3abe026bd720))
    }

    /// The major version of .NET, or `None` for .NET Framework.
    pub fn core_version(self) -> Option<u16> {
        const CORE: u32 = 2;
        let (mut kind, mut major) = (0u32, 0u16);
        call!(
            self.0,
            67,
            ABSENT,
            &raw mut kind,
            &raw mut major,
            ABSENT,
            ABSENT,
            ABSENT,
            0u32,
            ABSENT,
            ABSENT
        )?;
        (kind == CORE).then_some(major)
    }

    pub fn set_event_mask(self, mask: u32) -> Option<()> {
        call!(self.0, 16, mask)
    }

    pub fn set_mapper(self, mapper: extern "system" fn(FunctionId, usize, &mut i32) -> usize) -> Option<()> {
        call!(self.0, 59, mapper, ABSENT)
    }

    pub fn set_fast_hooks(self, [enter, leave, tail_call]: [unsafe extern "C" fn(); 3]) -> Option<()> {
        call!(self.0, 61, enter, leave, tail_call)
    }

    pub fn set_slow_hooks(
        self,
        [enter, leave, tail_call]: [extern "system" fn(usize, usize); 3],
    ) -> Option<()> {
        call!(self.0, 62, enter, leave, tail_call)
    }

    /// Inside a slow enter hook: the address of `this`, if there is one, and of each argument.
    pub fn argument_addresses(self, function: FunctionId, hook: usize, count: usize) -> Option<Vec<usize>> {
        // The first word holds the number of ranges. The runtime wants room for one more than it fills.
        let mut words = vec![0usize; 1 + 2 * (count + 2)];
        let (mut frame, mut size) = (0usize, size_of_val(&words[..]) as u32);
        call!(self.0, 63, function, hook, &raw mut frame, &raw mut size, words.as_mut_ptr())?;
        Some(words[1..].iter().step_by(2).take(words[0] as u32 as usize).copied().collect())
    }

    /// Inside a slow leave hook: the address of the result.
    pub fn result_address(self, function: FunctionId, hook: usize) -> Option<usize> {
        let (mut frame, mut range) = (0usize, Range::default());
        call!(self.0, 64, function, hook, &raw mut frame, &raw mut range)?;
        Some(range.start)
    }

    pub fn current_thread(self) -> Option<ThreadId> {
        let mut thread = 0;
        call!(self.0, 13, &raw mut thread).map(|()| thread)
    }

    /// Inside a callback for a `catch` or `finally` block: the stack pointer of the frame that owns it.
    pub fn clause_frame(self) -> Option<usize> {
        let mut clause = [0usize; 4];
        call!(self.0, 56, &raw mut clause)?;
        Some(clause[2]).filter(|&frame| frame != 0)
    }

    pub fn function_module(self, function: FunctionId) -> Option<ModuleId> {
        let (mut class, mut module, mut token): (ClassId, ModuleId, Token) = (0, 0, 0);
        call!(self.0, 15, function, &raw mut class, &raw mut module, &raw mut token).map(|()| module)
    }

    pub fn function(self, id: FunctionId) -> Option<FunctionInfo> {
        let (mut class, mut module, mut token) = (0, 0, 0);
        let arguments = filled(32, |buffer, capacity, length| {
            call!(
                self.0,
                38,
                id,
                ABSENT,
                &raw mut class,
                &raw mut module,
                &raw mut token,
                capacity,
                length,
                buffer
            )
        })?;
        Some(FunctionInfo { class, module, token, arguments })
    }

    /// The path of a module, or its assembly's name if it has no file.
    pub fn module_path(self, module: ModuleId) -> Option<String> {
        let (mut assembly, mut flags) = (0usize, 0u32);
        let path = text(|buffer, capacity, length| {
            call!(self.0, 70, module, ABSENT, capacity, length, buffer, &raw mut assembly, &raw mut flags)
        })?;
        let name =
            || text(|buffer, room, length| call!(self.0, 26, assembly, room, length, buffer, ABSENT, ABSENT));
        Some((flags & module_flag::ON_DISK == 0 && assembly != 0).then(name).flatten().unwrap_or(path))
    }

    /// The address of a module's image, and its [`module_flag`]s.
    pub fn module_image(self, module: ModuleId) -> Option<(usize, u32)> {
        let (mut base, mut flags) = (0usize, 0u32);
        call!(self.0, 70, module, &raw mut base, 0u32, ABSENT, ABSENT, ABSENT, &raw mut flags)?;
        Some((base, flags))
    }

    /// Refused inside a fast hook.
    pub fn metadata(self, module: ModuleId) -> Option<Metadata> {
        self.open_metadata(module, 0, Guid::new(0xfce5efa0_8bba_4f8e_a036_8f2022b08466)).map(Metadata)
    }

    pub(super) fn open_metadata(self, module: ModuleId, flags: u32, id: Guid) -> Option<Interface> {
        let mut opened = Interface::NULL;
        call!(self.0, 21, module, flags, &raw const id, &raw mut opened)?;
        (!opened.0.is_null()).then_some(opened)
    }

    /// `None` for arrays and pointers.
    pub fn class(self, id: ClassId) -> Option<ClassInfo> {
        let (mut module, mut token, mut parent) = (0, 0, 0);
        let arguments = filled(32, |buffer, capacity, length| {
            call!(self.0, 41, id, &raw mut module, &raw mut token, &raw mut parent, capacity, length, buffer)
        })?;
        Some(ClassInfo { module, token, parent, arguments })
    }

    pub fn array(self, class: ClassId) -> Option<ArrayInfo> {
        let (mut element_type, mut element, mut rank) = (0u32, 0, 0u32);
        call!(self.0, 11, class, &raw mut element_type, &raw mut element, &raw mut rank)?;
        (rank > 0).then_some(ArrayInfo { element_type: element_type as u8, element, rank: rank as usize })
    }

    /// The size of a class, and the token and offset of each field that it adds to its parent's.
    pub fn layout(self, class: ClassId) -> Option<(usize, Vec<[u32; 2]>)> {
        let (mut size, mut count) = (0u32, 0u32);
        call!(self.0, 40, class, ABSENT, 0u32, &raw mut count, &raw mut size)?;
        let fields = filled(count.max(1) as usize, |buffer, capacity, length| {
            call!(self.0, 40, class, buffer, capacity, length, &raw mut size)
        })?;
        Some((size as usize, fields))
    }

    pub fn static_kind(self, class: ClassId, field: Token) -> Option<StaticKind> {
        let mut bits = 0u32;
        call!(self.0, 53, class, field, &raw mut bits)?;
        let kinds = [(8, StaticKind::InImage), (4, StaticKind::PerContext), (2, StaticKind::PerThread)];
        Some(
            kinds.into_iter().find(|(bit, _)| bits & bit != 0).map_or(StaticKind::Ordinary, |(_, kind)| kind),
        )
    }

    pub fn domains(self, module: ModuleId) -> Option<Vec<usize>> {
        filled(8, |buffer, capacity, length| call!(self.0, 69, module, capacity, length, buffer))
    }

    /// `None` while the field's storage does not exist.
    pub fn static_address(
        self,
        kind: StaticKind,
        (class, field): (ClassId, Token),
        domain: usize,
        thread: ThreadId,
    ) -> Option<usize> {
        let mut address = 0usize;
        match kind {
            StaticKind::Ordinary => call!(self.0, 50, class, field, domain, &raw mut address),
            StaticKind::PerThread => call!(self.0, 68, class, field, domain, thread, &raw mut address),
            StaticKind::InImage => return self.address_in_image(self.class(class)?.module, field),
            StaticKind::PerContext => {
                let mut context = 0usize;
                call!(self.0, 32, thread, &raw mut context)?;
                call!(self.0, 52, class, field, context, &raw mut address)
            }
        }?;
        Some(address).filter(|&address| address != 0)
    }

    /// The runtime would withhold this until the field's class is initialised, which such a class never is.
    fn address_in_image(self, module: ModuleId, field: Token) -> Option<usize> {
        let ((base, flags), mut relative) = (self.module_image(module)?, 0u32);
        call!(self.metadata(module)?.0, 39, field, &raw mut relative, ABSENT)?;
        let relative = (base != 0).then_some(relative as usize)?;
        if flags & module_flag::FLAT_LAYOUT == 0 {
            return Some(base + relative);
        }
        // SAFETY: the offsets lie in the headers of a PE file that the runtime has checked and mapped.
        let word = |offset: usize| unsafe { ((base + offset) as *const u32).read_unaligned() } as usize;
        let header = word(0x3c);
        let (count, first) = (word(header + 6) & 0xffff, header + 24 + (word(header + 20) & 0xffff));
        (0..count).map(|index| first + 40 * index).find_map(|section| {
            let offset =
                relative.checked_sub(word(section + 12)).filter(|&offset| offset < word(section + 16))?;
            Some(base + word(section + 20) + offset)
        })
    }

    /// Runs `work` while no managed code runs and no object moves. `None` if the runtime cannot do that.
    pub fn while_suspended<T>(self, work: impl FnOnce() -> T) -> Option<T> {
        let info = self.version_10()?;
        // It is refused during a collection, which passes.
        (0..1000).find_map(|attempt| {
            std::thread::sleep(std::time::Duration::from_millis(attempt.min(2)));
            call!(info, 97)
        })?;
        let result = work();
        call!(info, 98).map(|()| result)
    }
}
