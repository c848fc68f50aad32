//! What this machine can record: its registered providers and its counters. None of it needs rights.

use tracesift_plan::Guid;
use windows_sys::Win32::Foundation::{
    ERROR_BAD_LENGTH, ERROR_INSUFFICIENT_BUFFER, ERROR_MORE_DATA, ERROR_NOT_FOUND, ERROR_SUCCESS,
};
use windows_sys::Win32::System::Diagnostics::Etw::*;

use crate::error::{Call, Error};
use crate::session::{self, MACHINE, windows_guid};
use crate::system::text_in;

#[derive(Clone, Debug, PartialEq)]
pub struct RegisteredProvider {
    pub name: String,
    pub guid: Guid,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Keyword {
    pub name: String,
    pub description: String,
    pub mask: u64,
}

/// The timer, which has id 0, or a CPU counter.
#[derive(Clone, Debug, PartialEq)]
pub struct CounterSource {
    pub id: u32,
    pub name: String,
    pub least_interval: u32,
    pub most_interval: u32,
}

/// The answer of a call that says how much room it needs. That can grow between two calls.
fn answer(mut call: impl FnMut(&mut [u32], &mut u32) -> u32) -> Result<Vec<u8>, u32> {
    let mut size = 4096;
    loop {
        // The structures need the alignment of a `u64`, which the allocator gives every block.
        let mut words = vec![0; (size as usize).div_ceil(4)];
        let room = size;
        match call(&mut words, &mut size) {
            ERROR_SUCCESS => {
                return Ok(words.iter().flat_map(|word| word.to_le_bytes()).take(size as usize).collect());
            }
            ERROR_INSUFFICIENT_BUFFER | ERROR_BAD_LENGTH | ERROR_MORE_DATA if size > room => {}
            code => return Err(code),
        }
    }
}

fn word(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// The text that the offset at `field` in `entry` points to.
fn text(whole: &[u8], entry: &[u8], field: usize) -> String {
    let start =
        word(entry, field).filter(|&offset| offset != 0).and_then(|offset| whole.get(offset as usize..));
    text_in(start.unwrap_or_default())
}

/// The entries of a TDH array, which follow a count and one more word.
fn entries<T>(array: &[u8]) -> impl Iterator<Item = &[u8]> {
    array.get(8..).unwrap_or_default().chunks_exact(size_of::<T>()).take(word(array, 0).unwrap_or(0) as usize)
}

/// The providers with an installed manifest or MOF class.
pub fn registered_providers() -> Result<Vec<RegisteredProvider>, Error> {
    // SAFETY: the buffer holds at least `size` bytes.
    let list = answer(|buffer, size| unsafe { TdhEnumerateProviders(buffer.as_mut_ptr().cast(), size) });
    let list = list.map_err(|code| Error::Call { call: Call::ListProviders, code })?;
    let provider = |entry: &[u8]| {
        let name = text(&list, entry, std::mem::offset_of!(TRACE_PROVIDER_INFO, ProviderNameOffset));
        Some(RegisteredProvider { name, guid: Guid(*entry.first_chunk()?) })
    };
    Ok(entries::<TRACE_PROVIDER_INFO>(&list).filter_map(provider).collect())
}

/// A provider's keywords. One that is not registered has none.
pub fn provider_keywords(provider: Guid) -> Result<Vec<Keyword>, Error> {
    let provider = windows_guid(provider);
    // SAFETY: the buffer holds at least `size` bytes.
    let list = answer(|buffer, size| unsafe {
        TdhEnumerateProviderFieldInformation(
            &provider,
            EventKeywordInformation,
            buffer.as_mut_ptr().cast(),
            size,
        )
    });
    let list = match list {
        Err(ERROR_NOT_FOUND) => Vec::new(),
        list => list.map_err(|code| Error::Call { call: Call::ListProviders, code })?,
    };
    let keyword = |entry: &[u8]| {
        let mask = u64::from_le_bytes(*entry.last_chunk()?);
        Some(Keyword { name: text(&list, entry, 0), description: text(&list, entry, 4), mask })
    };
    Ok(entries::<PROVIDER_FIELD_INFO>(&list).filter_map(keyword).collect())
}

/// The `TRACE_EVENT_INFO` that the provider's manifest has for an event.
pub(crate) fn event_schema(provider: Guid, event: &EVENT_DESCRIPTOR) -> Option<Vec<u8>> {
    let provider = windows_guid(provider);
    // SAFETY: the buffer holds at least `size` bytes.
    answer(|buffer, size| unsafe {
        TdhGetManifestEventInformation(&provider, event, buffer.as_mut_ptr().cast(), size)
    })
    .ok()
}

/// What can be sampled or gathered. Under Hyper-V and in most virtual machines that is only the timer.
pub fn counter_sources() -> Result<Vec<CounterSource>, Error> {
    let list = answer(|buffer, size| {
        let code;
        (code, *size) = session::get(MACHINE, TraceProfileSourceListInfo, buffer);
        code
    });
    let list = list.map_err(|code| Error::Call { call: Call::ListCounters, code })?;
    let chain = std::iter::successors(Some(&list[..]), |entry| {
        entry.get(word(entry, 0).filter(|&next| next != 0)? as usize..)
    });
    let source = |entry: &[u8]| {
        let name = text_in(entry.get(std::mem::offset_of!(PROFILE_SOURCE_INFO, Description)..)?);
        Some(CounterSource {
            id: word(entry, 4)?,
            name,
            least_interval: word(entry, 8)?,
            most_interval: word(entry, 12)?,
        })
    };
    Ok(chain.map_while(source).collect())
}
