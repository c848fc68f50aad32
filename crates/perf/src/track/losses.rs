//! Counts what the kernel dropped because a ring was full.

use tracesift_trace::{Builder, Loss};

pub struct Losses {
    /// The time of each ring's last record, after which any loss began.
    last_seen_ns: Vec<u64>,
    affected: Vec<usize>,
    counted: u64,
}

impl Losses {
    pub fn new(rings: usize) -> Self {
        Self { last_seen_ns: vec![0; rings], affected: Vec::new(), counted: 0 }
    }

    #[inline]
    pub fn seen(&mut self, ring: usize, time_ns: u64) {
        self.last_seen_ns[ring] = time_ns;
    }

    pub fn lost(&mut self, builder: &mut Builder, ring: usize, time_ns: u64, count: u64) {
        self.add(builder, self.last_seen_ns[ring].min(time_ns), time_ns, count);
        self.affected.push(ring);
    }

    fn add(&mut self, builder: &mut Builder, start_ns: u64, end_ns: u64, count: u64) {
        self.counted += count;
        builder.trace.losses.push(Loss { start_ns, end_ns, count });
        builder.abandon_waits();
    }

    /// The rings that have lost records since the last call.
    pub fn take_affected(&mut self) -> Vec<usize> {
        std::mem::take(&mut self.affected)
    }

    /// A ring tells of a loss only with its next record, so the last is known only from the events' `total`.
    pub fn close(
        &mut self,
        builder: &mut Builder,
        end_ns: u64,
        total: u64,
        full_rings: impl Iterator<Item = usize>,
    ) {
        if total > self.counted {
            let start_ns = full_rings.map(|ring| self.last_seen_ns[ring]).min().unwrap_or(end_ns);
            self.add(builder, start_ns.min(end_ns), end_ns, total - self.counted);
        }
    }
}
