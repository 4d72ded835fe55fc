//! What simulations gave, kept in a file, so that a later search need not run them again.
//!
//! After a heading, each record has a key, a length, a value and a checksum. Records are only ever
//! added, so a kill can tear none but the last.

use std::fmt::{self, Debug, Write as _};
use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::study::{Study, Workloads};
use crate::trace::RequestTrace;

/// A file that has grown beyond this is begun afresh.
const MOST_BYTES: u64 = 256 << 20;
const CHECKSUM_BYTES: usize = 8;

/// The SHA-256 of all that a value depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Fingerprint([u8; 32]);

struct TextHasher(Sha256);

impl fmt::Write for TextHasher {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.update(text);
        Ok(())
    }
}

impl TextHasher {
    /// `Debug` has every field, also those that are added later.
    fn add(&mut self, value: &dyn Debug) {
        writeln!(self, "{value:?}").expect("hashing cannot fail");
    }

    fn finish(self) -> Fingerprint {
        Fingerprint(self.0.finalize().into())
    }
}

impl Fingerprint {
    /// Of what a simulation's own key takes as given.
    pub fn from_workloads(study: &Study, recorded: &Workloads) -> Self {
        let mut hasher = TextHasher(Sha256::new());
        hasher.add(&study.seed);
        hasher.add(&study.library.catalog.gpus().collect::<Vec<_>>());
        let mut rest = recorded.clone();
        for service in &mut rest.services {
            service.api_price = None;
            for traffic in service.all_traffic_mut() {
                add_requests(&mut hasher, &std::mem::take(&mut traffic.trace));
            }
        }
        hasher.add(&rest);
        hasher.finish()
    }

    pub fn with(self, more: &dyn Debug) -> Self {
        let mut hasher = TextHasher(Sha256::new_with_prefix(self.0));
        hasher.add(more);
        hasher.finish()
    }
}

/// They are too many to go through text.
fn add_requests(hasher: &mut TextHasher, trace: &Arc<RequestTrace>) {
    let RequestTrace {
        requests,
        has_tokens,
        prefixes,
        start,
        launch,
        is_weekly,
        coverage,
        sampling,
        recorded,
    } = &**trace;
    hasher.add(&(
        requests.len(),
        has_tokens,
        prefixes,
        start,
        launch,
        is_weekly,
        coverage,
        sampling,
    ));
    for request in requests {
        let tokens = u64::from(request.input_tokens) << 32 | u64::from(request.output_tokens);
        let both = u128::from(request.time.nanos()) << 64 | u128::from(tokens);
        hasher.0.update(both.to_le_bytes());
    }
    // Nothing else that was recorded bears on a simulation.
    if recorded.has_cache_hits() {
        for request in 0..requests.len() {
            hasher.0.update(recorded.cached(request).to_le_bytes());
        }
    }
}

pub(crate) struct Archive {
    /// The files as they were found.
    bytes: Vec<u8>,
    values: FxHashMap<Fingerprint, Range<usize>>,
    /// Dropped after a failed write, so that nothing follows a torn record. That costs only time.
    file: Mutex<Option<File>>,
}

impl Archive {
    /// `file` is open to read and to append. One with another `heading` is emptied.
    pub fn open(mut file: File, heading: &str) -> io::Result<Self> {
        let mut bytes = Vec::new();
        if file.metadata()?.len() <= MOST_BYTES {
            file.read_to_end(&mut bytes)?;
        }
        if !bytes.starts_with(heading.as_bytes()) {
            bytes = heading.as_bytes().to_vec();
            file.set_len(0)?;
            file.write_all(&bytes)?;
        }
        let mut archive = Self {
            bytes,
            values: FxHashMap::default(),
            file: Mutex::new(None),
        };
        archive.index_from(heading.len());
        file.set_len(archive.bytes.len() as u64)?;
        archive.file = Mutex::new(Some(file));
        Ok(archive)
    }

    /// Takes in the records of another file, unless it has another `heading`.
    pub fn include(&mut self, other: &[u8], heading: &str) {
        let start = self.bytes.len();
        let records = other.strip_prefix(heading.as_bytes()).unwrap_or_default();
        self.bytes.extend_from_slice(records);
        self.index_from(start);
    }

    /// Drops whatever follows the last whole record.
    fn index_from(&mut self, mut end: usize) {
        while let Some((key, value)) = record_at(&self.bytes, end) {
            end = value.end + CHECKSUM_BYTES;
            self.values.insert(key, value);
        }
        self.bytes.truncate(end);
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: Fingerprint) -> Option<T> {
        postcard::from_bytes(&self.bytes[self.values.get(&key)?.clone()]).ok()
    }

    pub(super) fn add(&self, key: Fingerprint, value: &impl Serialize) {
        let value = postcard::to_allocvec(value).expect("every length is known");
        let mut record = [&key.0[..], &(value.len() as u64).to_le_bytes(), &value].concat();
        record.extend_from_slice(&Sha256::digest(&record)[..CHECKSUM_BYTES]);
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.take_if(|file| file.write_all(&record).is_err());
    }
}

/// Its key, and where its value lies. None for one that is torn or damaged.
fn record_at(bytes: &[u8], start: usize) -> Option<(Fingerprint, Range<usize>)> {
    let (key, rest) = bytes.get(start..)?.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let from = bytes.len() - rest.len();
    let to = from.checked_add(u64::from_le_bytes(*length).try_into().ok()?)?;
    let checksum = bytes.get(to..)?.get(..CHECKSUM_BYTES)?;
    let is_whole = *checksum == Sha256::digest(&bytes[start..to])[..CHECKSUM_BYTES];
    is_whole.then_some((Fingerprint(*key), from..to))
}
