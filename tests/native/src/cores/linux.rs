#![allow(unsafe_code)]

/// The cores that the calling thread may use.
pub(crate) fn allowed() -> Vec<usize> {
    allowed_to(0)
}

pub(crate) fn allowed_to(thread: libc::pid_t) -> Vec<usize> {
    // SAFETY: a set of no cores is all zeros.
    let mut set: libc::cpu_set_t = unsafe { std::mem::zeroed() };
    // SAFETY: the size is that of `set`.
    assert_eq!(unsafe { libc::sched_getaffinity(thread, size_of_val(&set), &raw mut set) }, 0);
    // SAFETY: every core asked about is within the set.
    (0..libc::CPU_SETSIZE as usize).filter(|&core| unsafe { libc::CPU_ISSET(core, &set) }).collect()
}

/// Holds the calling thread, and those that it starts, to `cores`.
pub(crate) fn narrow_to(cores: &[usize]) {
    // SAFETY: a set of no cores is all zeros.
    let mut set: libc::cpu_set_t = unsafe { std::mem::zeroed() };
    // SAFETY: the cores came from such a set.
    cores.iter().for_each(|&core| unsafe { libc::CPU_SET(core, &mut set) });
    // SAFETY: the size is that of `set`.
    assert_eq!(unsafe { libc::sched_setaffinity(0, size_of_val(&set), &raw const set) }, 0);
}

/// From now on this process is refused `sched_setaffinity`, as in some containers.
pub(crate) fn refuse_pinning() {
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
