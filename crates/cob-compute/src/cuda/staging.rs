//! Asynchronous copies to the GPU.
//!
//! A copy from pageable memory may block until the stream is idle. Data therefore goes through a
//! ring buffer of pinned segments, and the host waits only when the ring is full.

use cudarc::driver::result::{self as driver, DriverError};
use cudarc::driver::sys::{CUdeviceptr, CUevent, CUevent_flags, CUstream};

const SEGMENT_COUNT: usize = 4;
const SEGMENT_WORDS: usize = 1 << 19;

pub(super) struct StagingRing {
    stream: CUstream,
    ring: *mut u32,
    /// For each segment, an event that is recorded after the last copy from it.
    copy_events: Vec<CUevent>,
    segment: usize,
    /// The number of words written to the current segment.
    used_words: usize,
}

impl StagingRing {
    /// # Safety
    ///
    /// `stream` must outlive the value, and its context must be current during every call.
    pub(super) unsafe fn new(stream: CUstream) -> Result<Self, DriverError> {
        // SAFETY: the memory is written before it is read.
        let ring =
            unsafe { driver::malloc_host(SEGMENT_COUNT * SEGMENT_WORDS * size_of::<u32>(), 0) }?;
        let event = |_| driver::event::create(CUevent_flags::CU_EVENT_DISABLE_TIMING);
        let copy_events = (0..SEGMENT_COUNT).map(event).collect::<Result<_, _>>()?;
        Ok(Self { stream, ring: ring.cast(), copy_events, segment: 0, used_words: 0 })
    }

    /// Copies the concatenation of `lists`, with one transfer per segment.
    ///
    /// # Safety
    ///
    /// `destination` must have space for all of `lists`.
    pub(super) unsafe fn copy_to_gpu(
        &mut self,
        lists: &[&[u32]],
        mut destination: CUdeviceptr,
    ) -> Result<(), DriverError> {
        let mut first_word = self.used_words;
        for mut list in lists.iter().copied() {
            while !list.is_empty() {
                if self.used_words == SEGMENT_WORDS {
                    // SAFETY: the caller guarantees space for every word written so far.
                    destination = unsafe { self.flush_segment(first_word, destination) }?;
                    self.advance_segment()?;
                    first_word = 0;
                }
                let chunk;
                (chunk, list) = list.split_at(list.len().min(SEGMENT_WORDS - self.used_words));
                // SAFETY: the piece fits the segment, and no pending copy reads past `used_words`.
                unsafe {
                    self.word_pointer(self.used_words)
                        .copy_from_nonoverlapping(chunk.as_ptr(), chunk.len());
                }
                self.used_words += chunk.len();
            }
        }
        // SAFETY: as above.
        unsafe { self.flush_segment(first_word, destination) }.map(drop)
    }

    fn word_pointer(&self, index: usize) -> *mut u32 {
        self.ring.wrapping_add(self.segment * SEGMENT_WORDS + index)
    }

    /// Queues a copy of the current segment from word `first_word` on, and returns the address
    /// after the copy's end.
    ///
    /// # Safety
    ///
    /// `destination` must have space for those words.
    unsafe fn flush_segment(
        &self,
        first_word: usize,
        destination: CUdeviceptr,
    ) -> Result<CUdeviceptr, DriverError> {
        // SAFETY: these words are initialised, and are not modified until the segment's event
        // completes.
        let words = unsafe {
            std::slice::from_raw_parts(self.word_pointer(first_word), self.used_words - first_word)
        };
        if !words.is_empty() {
            // SAFETY: the caller guarantees `destination`.
            unsafe { driver::memcpy_htod_async(destination, words, self.stream) }?;
        }
        Ok(destination + size_of_val(words) as CUdeviceptr)
    }

    /// Moves to the next segment once the GPU has read it.
    fn advance_segment(&mut self) -> Result<(), DriverError> {
        let next = (self.segment + 1) % SEGMENT_COUNT;
        // SAFETY: the events and the stream are alive. An unrecorded event counts as complete.
        unsafe {
            driver::event::record(self.copy_events[self.segment], self.stream)?;
            driver::event::synchronize(self.copy_events[next])?;
        }
        self.segment = next;
        self.used_words = 0;
        Ok(())
    }
}
