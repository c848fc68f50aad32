//! Where functions start, from the unwind table that even a stripped binary keeps.

use gimli::{BaseAddresses, EhFrame, EhFrameHdr, UnwindSection};
use object::{Object, ObjectSection};

use crate::dwarf::endian;

/// The start of the function that holds this virtual address.
pub fn finder<'a>(binary: &object::File<'a>) -> Option<impl Fn(u64) -> Option<u64> + use<'a>> {
    let (index, frames) = (binary.section_by_name(".eh_frame_hdr")?, binary.section_by_name(".eh_frame")?);
    let bases = BaseAddresses::default().set_eh_frame_hdr(index.address()).set_eh_frame(frames.address());
    let address_size = if binary.is_64() { 8 } else { 4 };
    let index = EhFrameHdr::new(index.data().ok()?, endian(binary)).parse(&bases, address_size).ok()?;
    let mut frames = EhFrame::new(frames.data().ok()?, endian(binary));
    frames.set_address_size(address_size);
    Some(move |address| {
        let entry = index.table()?.fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset);
        Some(entry.ok()?.initial_address())
    })
}
