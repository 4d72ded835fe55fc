//! MIG geometry. A layout is legal when every slice starts at an allowed place and no two overlap
//! in memory.
//!
//! A GPU's state is one byte, with a bit for each memory slice in use.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Error, Result, suggest, within};
use crate::units::{Bytes, Gpus};

/// An index into `Mig::profiles`.
pub(crate) type ProfileId = u8;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Profile {
    pub name: String,
    /// Compute slices.
    pub compute: u32,
    /// What programs can use.
    pub memory: Bytes,
    pub sms: u32,
    /// Rising.
    pub starts: Vec<u8>,
    pub memory_slices: u8,
}

impl Profile {
    /// The memory slices that it covers from `start`, which is one of `starts`.
    pub fn mask(&self, start: u8) -> u8 {
        (((1u16 << self.memory_slices) - 1) << start) as u8
    }

    fn free_starts(&self, used: u8) -> impl Iterator<Item = u8> {
        self.starts
            .iter()
            .copied()
            .filter(move |start| self.mask(*start) & used == 0)
    }
}

/// One item of a GPU's `mig` list.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "MigProfile")]
pub(super) struct ProfileEntry {
    /// Such as "3g.40gb". The first number is its compute slices.
    name: String,
    /// What programs can use.
    memory: Bytes,
    /// Its streaming multiprocessors.
    sms: u32,
    /// How many of the GPU's memory slices it covers.
    memory_slices: u8,
    /// The memory slices at which it may start.
    starts: Vec<u8>,
}

impl ProfileEntry {
    fn build(&self, gpu_sms: u32) -> Result<Profile> {
        let compute = self
            .name
            .split_once("g.")
            .and_then(|(count, _)| count.parse::<u32>().ok());
        let compute = compute
            .filter(|count| (1..=8).contains(count))
            .ok_or_else(|| {
                Error::new(format!("`{}` is not the name of a MIG profile", self.name))
                    .help("start with its compute slices, 1 to 8, as in \"3g.40gb\"")
                    .under("name")
            })?;
        let memory_slices = within("memory_slices", self.memory_slices, 1..=8)?;
        let mut starts = self.starts.clone();
        starts.sort_unstable();
        starts.dedup();
        let last = starts.last().ok_or_else(|| {
            Error::new("a profile needs somewhere to start")
                .help("list the placements that `nvidia-smi mig -lgipp` shows")
                .under("starts")
        })?;
        within("starts", *last, 0..=8 - memory_slices)?;
        Ok(Profile {
            name: self.name.clone(),
            compute,
            memory: within("memory", self.memory, Bytes(1 << 20)..=Bytes(1 << 50))?,
            sms: within("sms", self.sms, 1..=gpu_sms)?,
            starts,
            memory_slices,
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Mig {
    /// Smallest first: by compute, then memory.
    pub profiles: Vec<Profile>,
    pub compute_slices: u32,
    pub memory_slices: u8,
    gpu_sms: u32,
    states: Box<[State; 256]>,
}

#[derive(Clone, Copy, Debug, Default)]
struct State {
    choices: u8,
    usable_compute: u8,
    /// A bit for each that has a free start.
    profiles: u16,
}

impl Mig {
    /// Real GPUs have six. The bound keeps the search for a layout short.
    const MOST_PROFILES: usize = 12;

    pub(super) fn new(entries: &[ProfileEntry], gpu_sms: u32) -> Result<Self> {
        if entries.len() > Self::MOST_PROFILES {
            return Err(Error::new(format!(
                "a GPU can have at most {} MIG profiles",
                Self::MOST_PROFILES
            ))
            .help("leave out the variants, such as `+me`"));
        }
        let mut profiles: Vec<Profile> = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            if profiles.iter().any(|profile| profile.name == entry.name) {
                return Err(Error::new(format!("`{}` is listed twice", entry.name))
                    .help("remove one")
                    .under(index));
            }
            profiles.push(entry.build(gpu_sms).map_err(|error| error.under(index))?);
        }
        profiles.sort_by_key(|profile| (profile.compute, profile.memory));

        let placements: Vec<(u8, u8)> = profiles
            .iter()
            .flat_map(|profile| {
                profile
                    .free_starts(0)
                    .map(|start| (profile.mask(start), profile.compute as u8))
            })
            .collect();
        let covered = placements
            .iter()
            .fold(0, |covered, (mask, _)| covered | mask);
        // Adding a slice only sets bits, so the states that this one leads to are already known.
        let mut states = Box::new([State::default(); 256]);
        for used in (0..=u8::MAX).rev() {
            let mut state = State::default();
            for (mask, compute) in placements.iter().filter(|(mask, _)| mask & used == 0) {
                state.choices += 1;
                state.usable_compute = state
                    .usable_compute
                    .max(compute + states[usize::from(used | mask)].usable_compute);
            }
            for (index, profile) in profiles.iter().enumerate() {
                state.profiles |= u16::from(profile.free_starts(used).next().is_some()) << index;
            }
            states[usize::from(used)] = state;
        }
        let compute_slices = states[0].usable_compute.into();
        Ok(Self {
            profiles,
            compute_slices,
            memory_slices: 8 - covered.leading_zeros() as u8,
            gpu_sms,
            states,
        })
    }

    pub fn profile(&self, name: &str) -> Result<ProfileId> {
        let names = || self.profiles.iter().map(|profile| &profile.name);
        names()
            .position(|known| known == name)
            .map(|index| index as ProfileId)
            .ok_or_else(|| {
                Error::new(format!("this GPU has no MIG profile `{name}`"))
                    .help(suggest(name, names()))
            })
    }

    pub fn get(&self, profile: ProfileId) -> &Profile {
        &self.profiles[usize::from(profile)]
    }

    /// How much of a GPU the slice counts as.
    pub fn share(&self, profile: ProfileId) -> Gpus {
        Gpus::ratio(self.get(profile).compute, self.compute_slices)
    }

    /// Its share of the whole GPU's SMs, some of which no slice gets.
    pub fn sm_share(&self, profile: ProfileId) -> f64 {
        f64::from(self.get(profile).sms) / f64::from(self.gpu_sms)
    }

    pub fn bandwidth_share(&self, profile: ProfileId) -> f64 {
        f64::from(self.get(profile).memory_slices) / f64::from(self.memory_slices)
    }

    /// How many (profile, start) pairs are free.
    pub fn choices(&self, used: u8) -> u32 {
        self.states[usize::from(used)].choices.into()
    }

    /// A bit for each profile that has a free start.
    pub fn profiles_that_fit(&self, used: u8) -> u16 {
        self.states[usize::from(used)].profiles
    }

    /// The most compute that new slices could still get.
    pub fn usable(&self, used: u8) -> Gpus {
        Gpus::ratio(
            self.states[usize::from(used)].usable_compute.into(),
            self.compute_slices,
        )
    }

    /// The start that leaves the most choices, the lowest on ties.
    pub fn best_start(&self, used: u8, profile: ProfileId) -> Option<u8> {
        let profile = self.get(profile);
        profile
            .free_starts(used)
            .min_by_key(|start| Reverse(self.choices(used | profile.mask(*start))))
    }

    /// How many slices of one profile a GPU holds.
    pub fn most(&self, profile: ProfileId) -> u32 {
        (1..=self.memory_slices)
            .take_while(|count| self.place(&vec![profile; (*count).into()]).is_some())
            .count() as u32
    }

    /// A start for each profile, if any placement holds them all.
    pub fn place(&self, profiles: &[ProfileId]) -> Option<Vec<u8>> {
        let mut starts = Vec::new();
        (profiles.len() <= self.memory_slices.into() && self.place_rest(0, profiles, &mut starts))
            .then_some(starts)
    }

    fn place_rest(&self, used: u8, profiles: &[ProfileId], starts: &mut Vec<u8>) -> bool {
        let Some((first, rest)) = profiles.split_first() else {
            return true;
        };
        let profile = self.get(*first);
        for start in profile.free_starts(used) {
            starts.push(start);
            if self.place_rest(used | profile.mask(start), rest, starts) {
                return true;
            }
            starts.pop();
        }
        false
    }

    pub(super) fn why_not(&self, profiles: &[ProfileId]) -> String {
        let total = |size: fn(&Profile) -> usize| {
            profiles.iter().map(|id| size(self.get(*id))).sum::<usize>()
        };
        let compute = total(|profile| profile.compute as usize);
        let memory = total(|profile| profile.memory_slices.into());
        if compute > self.compute_slices as usize {
            format!(
                "these need {compute} compute slices, and it has {}",
                self.compute_slices
            )
        } else if memory > self.memory_slices.into() {
            format!(
                "these need {memory} memory slices, and it has {}",
                self.memory_slices
            )
        } else {
            "each profile may start only at certain places, and these always overlap".to_owned()
        }
    }

    /// Every legal set of slices to which no other can be added, largest slices first.
    pub fn full_layouts(&self) -> Vec<Vec<ProfileId>> {
        let mut full = Vec::new();
        self.extend_layout(&mut Vec::new(), &mut full);
        full
    }

    fn extend_layout(&self, layout: &mut Vec<ProfileId>, full: &mut Vec<Vec<ProfileId>>) {
        let smallest = layout.last().copied().unwrap_or(ProfileId::MAX);
        let mut has_room = false;
        for profile in (0..self.profiles.len() as ProfileId).rev() {
            layout.push(profile);
            if self.place(layout).is_some() {
                has_room = true;
                if profile <= smallest {
                    self.extend_layout(layout, full);
                }
            }
            layout.pop();
        }
        if !has_room {
            full.push(layout.clone());
        }
    }
}
