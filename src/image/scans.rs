//! Whether a JPEG's scans cover its whole picture, judged without decoding them.

/// One of the picture's channels.
#[derive(Clone, Copy, Default)]
struct Component {
    /// How many samples it has across and down, relative to the other components.
    sampling: [u32; 2],
    /// A bit for each of a block's 64 coefficients that no scan has made exact yet.
    missing: u64,
}

/// The latest scan, which is the one that a cut would shorten.
struct Last {
    /// That of its only component, or 1 by 1 if it interleaves several.
    sampling: [u32; 2],
    /// The most units that its restart markers leave room for.
    most_units: u64,
}

pub(super) struct Scans {
    width: u16,
    is_progressive: bool,
    /// By their ids.
    components: [Component; 256],
    last: Option<Last>,
}

impl Scans {
    /// `frame` is the segment that gives the picture's size.
    pub(super) fn new(frame: &[u8]) -> Option<Self> {
        let mut components = [Component::default(); 256];
        for &[id, factors, _] in frame.get(10..)?.as_chunks().0 {
            let sampling = [factors >> 4, factors & 0xf].map(u32::from);
            components[usize::from(id)] = Component { sampling, missing: u64::MAX };
        }
        Some(Self {
            width: u16::from_be_bytes([frame[7], frame[8]]),
            is_progressive: matches!(frame[1], 0xc2 | 0xc6 | 0xca | 0xce),
            components,
            last: None,
        })
    }

    /// Counts a scan. A `restart_interval` of zero means that it has no restart markers.
    pub(super) fn add(&mut self, header: &[u8], data: &[u8], restart_interval: u16) -> Option<()> {
        let (components, &[first, last, precision]) = header.get(5..)?.split_last_chunk()?;
        let supplied = if !self.is_progressive {
            u64::MAX
        } else if precision & 0xf == 0 {
            (first..=last.min(63)).fold(0, |bits, coefficient| bits | 1 << coefficient)
        } else {
            // It leaves the lowest bits to a later scan.
            0
        };
        for &[id, _] in components.as_chunks().0 {
            self.components[usize::from(id)].missing &= !supplied;
        }

        let sampling = match *components {
            [id, _] => self.components[usize::from(id)].sampling,
            _ => [1, 1],
        };
        let restarts = data.windows(2).filter(|pair| matches!(pair, [0xff, 0xd0..=0xd7])).count();
        let most_units = match restart_interval {
            0 => u64::MAX,
            interval => (restarts as u64 + 1) * u64::from(interval),
        };
        self.last = Some(Last { sampling, most_units });
        Some(())
    }

    pub(super) fn are_complete(&self, height: u16) -> bool {
        let Some(last) = &self.last else { return false };
        // The decoder takes an end marker in place of a restart marker as the end of the scan, so
        // the units that the scan needs are counted here (ITU-T T.81, A.2).
        let units = |axis: usize, pixels: u16| {
            let finest = self.components.iter().map(|it| it.sampling[axis]).fold(1, u32::max);
            u64::from((u32::from(pixels) * last.sampling[axis]).div_ceil(8 * finest))
        };
        units(0, self.width) * units(1, height) <= last.most_units
            && self.components.iter().all(|component| component.missing == 0)
    }
}
