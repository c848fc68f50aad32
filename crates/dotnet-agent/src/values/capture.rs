//! Writes the value at an address in the form that [`tag`] describes.
//!
//! The caller keeps the garbage collector from running meanwhile. What the runtime itself vouches for is
//! read directly. A pointer or `ref` may lead anywhere, so everything behind one is read *carefully*.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::{Class, Kind, Shape, TypeId, Types, memory};
use crate::clr::{ClassId, lock};
use crate::protocol::tag;
use crate::protocol::wire::Put;

/// About how many bytes one argument or result may take.
const VALUE_LIMIT: usize = 128 << 10;
const CACHE_SLOTS: usize = 64;

// Offsets in an object on 64-bit runtimes. Its first word is its class.
const LENGTH: usize = 8;
const CHARACTERS: usize = 12;
const CONTENT: usize = 8;
const DIMENSIONS: usize = 16;

/// One thread's means of capturing values.
pub struct Capture {
    pub bytes: Vec<u8>,
    types: &'static Mutex<Types>,
    pub follow_pointers: bool,
    /// Spares most objects the lock on `types`.
    cache: [Option<(ClassId, Arc<Class>)>; CACHE_SLOTS],
    stack: Range<usize>,
    /// The objects and pointer targets that are being written.
    path: Vec<usize>,
    nesting: usize,
    limit: usize,
    careful: bool,
}

impl Capture {
    pub fn new(types: &'static Mutex<Types>, follow_pointers: bool) -> Self {
        Self {
            bytes: Vec::new(),
            types,
            follow_pointers,
            cache: [const { None }; _],
            stack: memory::stack(),
            path: Vec::new(),
            nesting: 0,
            limit: 0,
            careful: false,
        }
    }

    pub fn forget_classes(&mut self) {
        self.cache.fill(None);
    }

    /// Whether the range is in a frame of this thread that is older than the caller's.
    pub fn is_on_stack(&self, address: usize, length: usize) -> bool {
        let here = &raw const address as usize;
        self.stack.contains(&here) && here < address && address.saturating_add(length) <= self.stack.end
    }

    /// # Safety
    /// `address` holds a value of this shape, and no collection can start before this returns.
    #[inline]
    pub unsafe fn value(&mut self, shape: &Shape, address: usize, depth: u32) {
        if let Shape::Primitive(primitive) = *shape {
            self.primitive(primitive, address);
        } else {
            self.limit = self.bytes.len() + VALUE_LIMIT;
            self.slot(shape, address, depth);
        }
    }

    /// Writes the type of an exception, and its message as a value.
    ///
    /// # Safety
    /// `object` is an object, and no collection can start before this returns.
    pub unsafe fn exception(&mut self, object: usize) -> Option<()> {
        let class = self.class_of(object)?.1;
        self.bytes.number(class.id);
        match class.fields.iter().find(|field| field.name.trim_start_matches("base.") == "_message") {
            // SAFETY: the field lies in the object.
            Some(field) => unsafe { self.value(&field.shape, object + field.offset, 1) },
            None => self.bytes.push(tag::NULL),
        }
        Some(())
    }

    #[inline]
    fn copy(&self, address: usize, buffer: &mut [u8]) -> Option<()> {
        if self.careful && !self.is_on_stack(address, buffer.len()) {
            return memory::read_checked(address, buffer);
        }
        // SAFETY: the address comes from the runtime's own layout of a live value, or is on the stack.
        unsafe { std::ptr::copy_nonoverlapping(address as *const u8, buffer.as_mut_ptr(), buffer.len()) };
        Some(())
    }

    #[inline]
    fn read<const N: usize>(&self, address: usize) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.copy(address, &mut bytes).map(|()| bytes)
    }

    fn word(&self, address: usize) -> Option<usize> {
        self.read(address).map(usize::from_le_bytes)
    }

    fn length(&self, address: usize) -> Option<usize> {
        self.read(address).map(|bytes| u32::from_le_bytes(bytes) as usize)
    }

    #[inline]
    fn primitive(&mut self, primitive: u8, address: usize) -> Option<()> {
        match tag::size(primitive)? {
            1 => self.fixed::<1>(primitive, address),
            2 => self.fixed::<2>(primitive, address),
            4 => self.fixed::<4>(primitive, address),
            _ => self.fixed::<8>(primitive, address),
        }
    }

    #[inline]
    fn fixed<const N: usize>(&mut self, primitive: u8, address: usize) -> Option<()> {
        let bytes = self.read::<N>(address)?;
        self.bytes.push(primitive);
        self.bytes.extend_from_slice(&bytes);
        Some(())
    }

    fn blob(&mut self, address: usize, count: usize, size: usize) -> Option<()> {
        let length = count.min(self.limit.saturating_sub(self.bytes.len()) / size) * size;
        self.bytes.count(length);
        let mut bytes = std::mem::take(&mut self.bytes);
        let start = bytes.len();
        bytes.resize(start + length, 0);
        let copied = if length == 0 { Some(()) } else { self.copy(address, &mut bytes[start..]) };
        self.bytes = bytes;
        copied
    }

    /// Always writes exactly one value.
    fn slot(&mut self, shape: &Shape, address: usize, depth: u32) {
        let start = self.bytes.len();
        if start >= self.limit || self.nesting + 1 >= tag::MAX_NESTING {
            return self.bytes.push(tag::TOO_LARGE);
        }
        let (path, careful) = (self.path.len(), self.careful);
        self.nesting += 1;
        if self.try_slot(shape, address, depth).is_none() {
            self.bytes.truncate(start);
            self.bytes.push(tag::UNREADABLE);
        }
        self.nesting -= 1;
        self.path.truncate(path);
        self.careful = careful;
    }

    fn try_slot(&mut self, shape: &Shape, address: usize, depth: u32) -> Option<()> {
        match shape {
            Shape::Void => self.bytes.push(tag::VOID),
            Shape::Unknown => return None,
            Shape::Primitive(primitive) => self.primitive(*primitive, address)?,
            Shape::Struct { class, name } => {
                let class = self.class(*class)?;
                self.content(&class, *name, address, depth)?;
            }
            Shape::Reference | Shape::Pointer(_) | Shape::ByReference(_) => {
                match (shape, self.word(address)?) {
                    (_, 0) => self.bytes.push(tag::NULL),
                    (Shape::Pointer(target), pointer) => self.pointer(target, pointer, depth),
                    (Shape::ByReference(target), pointer) => {
                        self.careful = true;
                        self.slot(target, pointer, depth);
                    }
                    (_, object) => self.object(object, depth)?,
                }
            }
        }
        Some(())
    }

    fn pointer(&mut self, target: &Shape, pointer: usize, depth: u32) {
        self.bytes.push(tag::POINTER);
        self.bytes.count(pointer);
        self.careful = true;
        match target {
            _ if !self.follow_pointers => self.bytes.push(tag::VOID),
            Shape::Primitive(tag::CHAR) => self.terminated_text(pointer),
            Shape::Struct { name, .. } if self.path.contains(&pointer) => self.marker(tag::CYCLE, *name),
            _ => {
                self.path.push(pointer);
                self.slot(target, pointer, depth);
            }
        }
    }

    fn terminated_text(&mut self, start: usize) {
        const STEP: usize = 256;
        let mut text = Vec::new();
        while text.len() < self.limit.saturating_sub(self.bytes.len()) {
            // An aligned step never crosses into the next page.
            let address = start.saturating_add(text.len());
            let mut piece = vec![0; (STEP - address % STEP).next_multiple_of(2)];
            if self.copy(address, &mut piece).is_none() {
                return self.bytes.push(tag::UNREADABLE);
            }
            if let Some(end) = piece.chunks(2).position(|unit| unit == [0, 0]) {
                text.extend_from_slice(&piece[..end * 2]);
                self.bytes.push(tag::STRING);
                self.bytes.count(text.len() / 2);
                return self.bytes.blob(&text);
            }
            text.append(&mut piece);
        }
        self.bytes.push(tag::TOO_LARGE);
    }

    fn marker(&mut self, marker: u8, name: TypeId) {
        self.bytes.push(marker);
        self.bytes.number(name);
    }

    fn cached(&self, id: ClassId) -> Option<Arc<Class>> {
        self.cache[id / 8 % CACHE_SLOTS].as_ref().filter(|entry| entry.0 == id).map(|entry| entry.1.clone())
    }

    fn class(&mut self, id: ClassId) -> Option<Arc<Class>> {
        self.cached(id).or_else(|| {
            let class = lock(self.types).class(id)?;
            self.cache[id / 8 % CACHE_SLOTS] = Some((id, class.clone()));
            Some(class)
        })
    }

    /// Of a slot whose type is this class.
    pub fn shape_of(&mut self, id: ClassId) -> Shape {
        self.class(id).map_or(Shape::Unknown, |class| class.kind.shape(id, || class.id))
    }

    fn class_of(&mut self, object: usize) -> Option<(ClassId, Arc<Class>)> {
        let id = self.word(object)? & !7;
        (!self.careful || self.cached(id).is_some() || memory::is_class(id)).then_some(())?;
        Some((id, self.class(id)?))
    }

    fn object(&mut self, object: usize, depth: u32) -> Option<()> {
        let (id, class) = self.class_of(object)?;
        if self.path.contains(&object) {
            self.marker(tag::CYCLE, class.id);
            return Some(());
        }
        self.path.push(object);
        match &class.kind {
            Kind::String => self.text(object + CHARACTERS, self.length(object + LENGTH)?),
            Kind::Object => self.content(&class, class.id, object, depth),
            Kind::Array { element, rank } => {
                // An array's class starts with the size of an element and that of an empty array, which
                // includes one word before the object.
                let (stride, start) = (self.length(id)? & 0xffff, self.length(id + 4)?.checked_sub(8)?);
                let first = object + if start == DIMENSIONS { LENGTH } else { DIMENSIONS };
                let dimensions: Option<Vec<_>> =
                    (0..*rank).map(|axis| self.length(first + 4 * axis)).collect();
                self.elements(class.id, &dimensions?, (element, stride), object + start, depth)
            }
            _ => self.content(&class, class.id, object + CONTENT, depth),
        }
    }

    fn text(&mut self, start: usize, length: usize) -> Option<()> {
        self.bytes.push(tag::STRING);
        self.bytes.count(length);
        self.blob(start, length, 2)
    }

    fn elements(
        &mut self,
        name: TypeId,
        dimensions: &[usize],
        (shape, stride): (&Shape, usize),
        start: usize,
        depth: u32,
    ) -> Option<()> {
        let count = dimensions.iter().try_fold(1usize, |count, &length| count.checked_mul(length))?;
        self.marker(if matches!(shape, Shape::Primitive(_)) { tag::PACKED_ARRAY } else { tag::ARRAY }, name);
        self.bytes.list(dimensions, |bytes, &length| bytes.count(length));
        if let Shape::Primitive(primitive) = *shape {
            self.bytes.push(primitive);
            return self.blob(start, count, tag::size(primitive)?);
        }
        for index in 0..count {
            if self.bytes.len() >= self.limit {
                break;
            }
            self.slot(shape, start.wrapping_add(index * stride), depth);
        }
        self.bytes.push(tag::END);
        Some(())
    }

    /// Writes an object's or a struct's fields, whose offsets count from `base`.
    fn content(&mut self, class: &Class, name: TypeId, base: usize, depth: u32) -> Option<()> {
        let at = |field: &super::Field| base.wrapping_add(field.offset);
        match (&class.kind, &class.fields[..]) {
            (Kind::Primitive(primitive), _) => self.primitive(*primitive, base)?,
            (Kind::Nullable, [has_value, value]) => match self.read(at(has_value))? {
                [0] => self.bytes.push(tag::NULL),
                _ => self.slot(&value.shape, at(value), depth),
            },
            (Kind::Span, [start @ super::Field { shape: Shape::ByReference(element), .. }, length]) => {
                let (start, length) = (self.word(at(start))?, self.length(at(length))?);
                self.careful = true;
                let stride = match **element {
                    Shape::Primitive(tag::CHAR) => return self.text(start, length),
                    Shape::Struct { class, .. } => self.class(class)?.size,
                    _ => element.scalar_size()?,
                };
                self.elements(name, &[length], (element, stride), start, depth)?;
            }
            _ if depth <= 1 => self.marker(tag::SHALLOW, name),
            (_, fields) => {
                self.marker(tag::OBJECT, name);
                self.bytes.number(class.id);
                for field in fields {
                    self.slot(&field.shape, at(field), depth - 1);
                }
            }
        }
        Some(())
    }
}
