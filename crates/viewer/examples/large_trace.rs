//! Writes the trace of the viewer's benchmark: `large_trace FILE [SAMPLES THREADS STACKS]`.

use std::error::Error;
use std::fs::File;
use std::io::BufWriter;

use tracesift_query::sketch::Sketch;
use tracesift_trace::{FrameId, Sample, StackId, sift};

const FUNCTIONS: usize = 20_000;
const SITES_A_FUNCTION: usize = 6;
const MOST_NEW_FRAMES: usize = 8;
const DEEPEST_FORK: usize = 56;
const THREADS_A_PROCESS: usize = 50;

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (((self.0 >> 32) * limit as u64) >> 32) as usize
    }

    /// Favours low numbers, as a few functions and stacks are hot in a real program.
    fn skewed(&mut self, limit: usize) -> usize {
        (0..3).fold(limit, |limit, _| self.below(limit) + 1) - 1
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().ok_or("give the file to write")?;
    let mut size = |default| arguments.next().map_or(Ok(default), |text| text.parse::<usize>());
    let (samples, threads, stacks) = (size(10_000_000)?, size(200)?, size(500_000)?);

    let (mut sketch, mut random) = (Sketch::default(), Random(1));
    let stacks = grow_stacks(&mut sketch, &mut random, stacks);
    let thread =
        |index| sketch.thread("service", 100 + (index / THREADS_A_PROCESS) as u32, 1000 + index as u32);
    let threads: Vec<_> = (0..threads).map(thread).collect();
    // Half the threads are busy at a time, each sampled once a millisecond.
    let step_ns = 2_000_000 / threads.len() as u64;
    for index in 0..samples {
        let phase = index * 16 / samples;
        let thread = (phase * threads.len() / 16 + index % threads.len().div_ceil(2)) % threads.len();
        // Every other sample is spread evenly, so that each stack is used.
        let stack =
            if index % 2 == 0 { random.skewed(stacks.len()) } else { index / 2 * 7919 % stacks.len() };
        sketch.now_ns += step_ns;
        sketch.builder.trace.samples.push(Sample::cpu(sketch.now_ns, threads[thread], 0, stacks[stack]));
    }
    println!("{} nodes in the prefix tree", sketch.builder.trace.stacks.nodes().len());
    sift::write(BufWriter::new(File::create(path)?), &sketch.finish())?;
    Ok(())
}

/// Each stack leaves an earlier one near its end, and goes on through a few frames of its own.
fn grow_stacks(sketch: &mut Sketch, random: &mut Random, count: usize) -> Vec<StackId> {
    let frame = |site: usize| {
        let function = site / SITES_A_FUNCTION;
        let (module, file) = (function % 23, function / 40);
        let inlined = if site.is_multiple_of(5) {
            format!("|helper_{}@util.h:{}", site % 997, site % 997 + 1)
        } else {
            String::new()
        };
        sketch.frame(&format!(
            "lib{module}.so!service::unit{file}::step_{function}@unit{file}.cc:{}{inlined}",
            site % 240 + 1
        ))
    };
    let frames: Vec<FrameId> = (0..FUNCTIONS * SITES_A_FUNCTION).map(frame).collect();
    let mut stacks = vec![sketch.stack("_start;main;run;dispatch;serve;handle")];
    let tree = &mut sketch.builder.trace.stacks;
    while stacks.len() < count {
        let earlier = stacks[random.below(stacks.len())];
        let depth = tree.frames(earlier).count();
        let dropped = random.below(3).max(depth.saturating_sub(DEEPEST_FORK));
        let fork = (0..dropped).fold(earlier, |stack, _| tree[stack].parent);
        let (known, new_frames) = (tree.nodes().len(), 1 + random.below(MOST_NEW_FRAMES));
        let stack = tree.extend(fork, (0..new_frames).map(|_| frames[random.skewed(frames.len())]));
        if tree.nodes().len() > known {
            stacks.push(stack);
        }
    }
    stacks
}
