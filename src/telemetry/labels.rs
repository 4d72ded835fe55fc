//! What a series' labels say of where it was measured.

use crate::table::metrics::Series;

/// Without port or domain, as exporters differ in those.
pub(super) fn host_name(series: &Series) -> String {
    let name = series
        .label(&["hostname", "nodename", "node", "host", "instance"])
        .unwrap_or("");
    let name = name.rsplit_once(':').map_or(name, |(name, _port)| name);
    let is_address = name.parse::<std::net::Ipv4Addr>().is_ok();
    if is_address {
        name
    } else {
        name.split('.').next().unwrap_or(name)
    }
    .to_owned()
}

/// The job and the workload that a series is labelled with.
pub(super) fn job_and_workload(series: &Series) -> Option<(String, String)> {
    if let Some(job) = series.label(&["hpc_job", "slurm_job_id", "slurmjobid", "jobid", "job_id"]) {
        return Some((job.to_owned(), job.to_owned()));
    }
    // Prometheus renames the exporter's labels when they clash with its own, which name the
    // exporter's pod.
    let pod = series
        .label(&["exported_pod", "pod"])
        .filter(|pod| !pod.contains("dcgm-exporter"))?;
    let namespace = series
        .label(&["exported_namespace", "namespace"])
        .map(|name| format!("{name}/"))
        .unwrap_or_default();
    // Kubernetes makes up suffixes without vowels, so that they spell no words.
    let is_made_up = |word: &str| {
        word.parse::<u32>().is_ok() || word.len() >= 5 && !word.contains(['a', 'e', 'i', 'o', 'u'])
    };
    let workload = prefixes(pod).take(3).find(|name| {
        !name
            .rsplit_once('-')
            .is_some_and(|(_, last)| is_made_up(last))
    });
    Some((
        format!("{namespace}{pod}"),
        format!("{namespace}{}", workload.unwrap_or(pod)),
    ))
}

/// A pod's name, and then the names that its job may have.
pub(super) fn prefixes(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |name| {
        name.rsplit_once('-').map(|(rest, _)| rest)
    })
}
