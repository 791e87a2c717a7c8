//! Pinning, checked against what Linux says. It changes the process for good, so it runs in a child.

#![allow(unsafe_code)]

use framemill::PoolBuilder;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

fn mask() -> Vec<usize> {
    // SAFETY: a set of no cores is all zeros.
    let mut set: libc::cpu_set_t = unsafe { std::mem::zeroed() };
    // SAFETY: the size is that of `set`.
    assert_eq!(unsafe { libc::sched_getaffinity(0, size_of_val(&set), &raw mut set) }, 0);
    // SAFETY: every core asked about is within the set.
    (0..libc::CPU_SETSIZE as usize).filter(|&core| unsafe { libc::CPU_ISSET(core, &set) }).collect()
}

fn narrow_to(cores: &[usize]) {
    // SAFETY: a set of no cores is all zeros.
    let mut set: libc::cpu_set_t = unsafe { std::mem::zeroed() };
    // SAFETY: the cores came from such a set.
    cores.iter().for_each(|&core| unsafe { libc::CPU_SET(core, &mut set) });
    // SAFETY: the size is that of `set`.
    assert_eq!(unsafe { libc::sched_setaffinity(0, size_of_val(&set), &raw const set) }, 0);
}

/// From now on this process is refused `sched_setaffinity`, as in some containers.
fn refuse_pinning() {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, libc::SYS_sched_setaffinity as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: it takes only numbers.
    let status =
        unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_usize, 0_usize, 0_usize, 0_usize) };
    assert_eq!(status, 0);
    let mode = libc::SECCOMP_MODE_FILTER as usize;
    // SAFETY: the program outlives the call, which copies it.
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program) }, 0);
}

/// Starts one worker more than there are cores for, and compares the report with their real masks.
fn pin_and_compare() -> Vec<Option<usize>> {
    let (allowed, masks) = (mask(), Arc::new(Mutex::new(Vec::new())));
    let seen = masks.clone();
    let builder = PoolBuilder::new().workers(allowed.len()).pin(true);
    let builder = builder.on_start(move |_| seen.lock().unwrap().push(mask()));
    let (pool, pinning) = builder.build_with_report().unwrap();
    let reported =
        pinning.cores().iter().map(|core| core.map_or(allowed.clone(), |core| vec![core]));
    assert_eq!(*masks.lock().unwrap(), reported.collect::<Vec<_>>());
    assert_eq!(mask(), allowed, "the caller is never pinned");
    assert_eq!(pool.reduce(0..100, 1, |at| at.len(), |a, b| a + b), 100);
    pinning.cores().to_vec()
}

pub(super) fn check() {
    let all = mask();
    // All cores; without the first, so that ids no longer start at zero; and a single one.
    for cores in [&all[..], &all[all.len().min(2) - 1..], &all[all.len() - 1..]] {
        narrow_to(cores);
        let mut pinned = pin_and_compare();
        assert_eq!(pinned.pop(), Some(None), "one core is left for the caller");
        let distinct: BTreeSet<usize> = pinned.iter().flatten().copied().collect();
        assert!(distinct.len() == cores.len() - 1 && distinct.iter().all(|c| cores.contains(c)));
    }
    narrow_to(&all);
    refuse_pinning();
    assert_eq!(pin_and_compare(), vec![None; all.len()]);
}
