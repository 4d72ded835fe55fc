//! From evaluated designs to the results: the recommendation, its doubts, and what is needed to reproduce it.

use std::io::Read;
use std::path::Path;

use indexmap::IndexSet;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::{Planner, doubts, featured};
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::results::*;
use crate::study::{Design, Study};

/// A design that loses an SLA with this much more load has too little to spare for the model's own error.
const SPARE_LOAD: f64 = 1.1;

impl Planner<'_> {
    /// `design_of` makes the design of a result again, with its table as typed.
    pub(super) fn conclude(
        &self,
        command: Command,
        designs: Vec<DesignResult>,
        reproduce: Reproduce,
        design_of: impl FnOnce(usize) -> Result<(Design, toml::Table)>,
    ) -> Result<Results> {
        let (study, demand) = (self.study, &self.study.demand);
        let best = (0..designs.len())
            .min_by(|a, b| designs[*a].rank(&designs[*b]))
            .filter(|best| designs[*best].obstacle.is_none());
        let mut warnings: Vec<Warning> = [study.warnings.clone(), doubts::of_objectives(study)].concat();
        let (mut assumptions, mut featured) = (study.assumptions.clone(), None);
        if let Some(best) = best {
            let (design, table) = design_of(best)?;
            let design = self.complete(design, &demand.required())?;
            warnings.extend([designs[best].warnings.clone(), doubts::of_prices(study, &design)].concat());
            if designs[best].meets_sla {
                warnings.extend(self.near_saturation(&design)?);
            }
            assumptions.extend(design.assumptions.iter().cloned().collect::<IndexSet<_>>());
            featured = Some(featured::of(self, &design, table)?);
        }
        let guesses = warnings.iter().filter(|warning| warning.kind == WarningKind::GuessedJobSpeed);
        let thin_evidence = doubts::thin_evidence(study).into_iter().chain(guesses.cloned()).collect();
        Ok(Results {
            version: VERSION,
            command,
            name: study.name.clone(),
            recommended: best.map(|best| &designs[best]).filter(|best| best.passes()).map(|best| best.name.clone()),
            designs,
            warnings,
            thin_evidence,
            assumptions,
            finance: study.finance.clone(),
            demand: DemandResult {
                growth: study.workloads.names().map(str::to_owned).zip(demand.growth.iter().copied()).collect(),
                holds_for_years: demand.holds_for_years,
                headroom: demand.headroom,
                spare_nodes: study.limits.spare_nodes,
                required: demand.required().to_string(),
            },
            horizon_s: study.workloads.horizon.secs(),
            warmup_s: study.workloads.warmup.secs(),
            evidence: study.evidence.clone(),
            featured,
            search: None,
            case: None,
            reproduce,
        })
    }

    /// A study that asks for headroom has already chosen its margin.
    fn near_saturation(&self, design: &Design) -> Result<Option<Warning>> {
        let demand = &self.study.demand;
        let (services, streams) = (&self.study.workloads.services, &self.study.workloads.streams);
        let has_sla = services.iter().any(|it| !it.sla.is_empty()) || streams.iter().any(|it| !it.sla.is_empty());
        if !has_sla || demand.headroom >= SPARE_LOAD - 1.0 - 1e-9 {
            return Ok(None);
        }
        // A log at the size limit cannot be scaled, and that is no reason to withhold the answer.
        let checks =
            self.checks(design, &demand.required().times(SPARE_LOAD), demand.holds_for_years).unwrap_or_default();
        Ok(checks.iter().flat_map(|check| &check.objectives).find(|verdict| !verdict.met).map(|verdict| {
            let message = format!("with a tenth more load, `{}` would miss {}", verdict.workload, verdict.objective);
            Warning::new(WarningKind::NearSaturation, message, "ask for room to spare with `headroom` under [demand]")
        }))
    }
}

/// Comes last, since the baseline may be in another shard than the best design.
pub(super) fn weigh_baseline(results: &mut Results) {
    let gaps: Vec<Warning> = results.designs.iter().filter(|it| it.baseline).flat_map(doubts::of_baseline).collect();
    results.warnings.extend(gaps.clone());
    results.thin_evidence.extend(gaps);
}

/// Paths are given from the study's folder, so that results do not depend on where it lies.
pub(super) fn reproduce(study: &Study) -> Result<Reproduce> {
    let name = |path: &Path| path.strip_prefix(study.file.folder()).unwrap_or(path).display().to_string();
    let texts = [&study.file].into_iter().chain(&study.includes);
    let inputs = study.data_files().into_par_iter().map(|path| {
        Ok(InputFile { file: name(&path), sha256: sha256(&path).map_err(|error| Error::io("read", &path, &error))? })
    });
    Ok(Reproduce {
        gpuplan: env!("CARGO_PKG_VERSION").to_owned(),
        seed: study.seed,
        seeds: study.seeds,
        study: texts.map(|file| StudyText { file: name(&file.path), text: file.text.clone() }).collect(),
        inputs: inputs.collect::<Result<_>>()?,
    })
}

fn sha256(path: &Path) -> std::io::Result<String> {
    let (mut file, mut hasher, mut buffer) = (std::fs::File::open(path)?, Sha256::new(), vec![0; 1 << 16]);
    while let read @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..read]);
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}
