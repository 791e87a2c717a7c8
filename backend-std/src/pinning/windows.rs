//! Cores on Windows, which numbers processors within groups of up to 64. See unix.rs for the interface.
//!
//! Sound because each call gets pointers only to locals, or to a buffer with its true size. What
//! Windows wrote in that buffer is read as bytes, with bounds checks.

#![allow(unsafe_code)]

use super::choice::Core;
use crate::core_count::narrowed_process_mask;
use std::mem::offset_of;
use std::ptr;
use windows_sys::Win32::System::Kernel::PROCESSOR_NUMBER;
use windows_sys::Win32::System::SystemInformation::{
    GROUP_AFFINITY, GetLogicalProcessorInformationEx, RelationProcessorCore,
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX as Record,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcessorNumberEx, GetCurrentThread, SetThreadGroupAffinity,
};

/// A core's number is this many times its group, plus its number in the group.
const GROUP_SIZE: usize = 64;

pub(super) fn allowed() -> Vec<Core> {
    let mut cores = Vec::new();
    let records = describe_physical_cores();
    let mut rest = &records[..];
    while let Some((siblings, size)) = read_record(rest) {
        cores.extend(siblings.iter().map(|&number| Core { number, physical: siblings[0] }));
        rest = rest.get(size..).unwrap_or_default();
    }
    cores.retain(|core| is_allowed(core.number));
    cores
}

/// A process with a mask of its own is in one group, which is therefore this thread's.
fn is_allowed(core: usize) -> bool {
    let Some(mask) = narrowed_process_mask() else { return true };
    let is_in_group = current().is_some_and(|current| current / GROUP_SIZE == core / GROUP_SIZE);
    is_in_group && bit_of(core).is_some_and(|bit| mask & bit != 0)
}

/// `None` in a 32-bit process, for a core that its masks have no bit for.
fn bit_of(core: usize) -> Option<usize> {
    1_usize.checked_shl((core % GROUP_SIZE) as u32)
}

/// A record for each physical core of every group, or nothing if Windows refuses.
fn describe_physical_cores() -> Vec<u8> {
    let mut size = 0;
    // SAFETY: with no buffer, it only writes the size that it needs.
    unsafe { GetLogicalProcessorInformationEx(RelationProcessorCore, ptr::null_mut(), &mut size) };
    // Words, so that the records are aligned.
    let mut words = vec![0_u64; (size as usize).div_ceil(8)];
    let buffer = words.as_mut_ptr().cast();
    // SAFETY: the buffer has at least `size` bytes.
    if unsafe { GetLogicalProcessorInformationEx(RelationProcessorCore, buffer, &mut size) } == 0 {
        return Vec::new();
    }
    words.into_iter().flat_map(u64::to_ne_bytes).take(size as usize).collect()
}

/// The cores in the first record, and its size. Records are shorter than their declared type.
fn read_record(bytes: &[u8]) -> Option<(Vec<usize>, usize)> {
    // A physical core never spans groups, so its record has one mask.
    const AFFINITY: usize = offset_of!(Record, Anonymous.Processor.GroupMask);
    let size = u32::from_ne_bytes(field(bytes, offset_of!(Record, Size))?) as usize;
    let bytes = bytes.get(..size)?;
    let mask = usize::from_ne_bytes(field(bytes, AFFINITY + offset_of!(GROUP_AFFINITY, Mask))?);
    let group = u16::from_ne_bytes(field(bytes, AFFINITY + offset_of!(GROUP_AFFINITY, Group))?);
    let first = usize::from(group) * GROUP_SIZE;
    let is_in_mask = |&core: &usize| bit_of(core).is_some_and(|bit| mask & bit != 0);
    Some(((first..first + GROUP_SIZE).filter(is_in_mask).collect(), size))
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

pub(super) fn current() -> Option<usize> {
    let mut processor = PROCESSOR_NUMBER::default();
    // SAFETY: it only fills in the structure.
    unsafe { GetCurrentProcessorNumberEx(&mut processor) };
    Some(usize::from(processor.Group) * GROUP_SIZE + usize::from(processor.Number))
}

pub(super) fn pin_this_thread(core: usize) -> bool {
    let (Some(mask), Ok(group)) = (bit_of(core), u16::try_from(core / GROUP_SIZE)) else {
        return false;
    };
    let affinity = GROUP_AFFINITY { Mask: mask, Group: group, Reserved: [0; 3] };
    // SAFETY: it takes no arguments.
    let thread = unsafe { GetCurrentThread() };
    // SAFETY: it only reads the structure, and the old affinity is not asked for.
    unsafe { SetThreadGroupAffinity(thread, &affinity, ptr::null_mut()) != 0 }
}

#[cfg(all(test, target_pointer_width = "64"))]
mod tests {
    use super::*;

    #[test]
    fn a_core_in_a_later_group_has_a_number_of_its_own() {
        // The layout that Microsoft documents: the size at 4, the mask at 32 and the group at 40.
        let mut record = [0; 48];
        record[4] = 48;
        record[32] = 0b1100;
        record[40] = 2;
        assert_eq!(read_record(&record), Some((vec![130, 131], 48)));
        assert_eq!(read_record(&record[..47]), None);
        assert_eq!(read_record(&[0; 48]), None);
    }
}
