//! What a file holds.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Requests,
    Jobs,
    Telemetry,
    Nodes,
    Availability,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Requests => "requests",
            Self::Jobs => "jobs",
            Self::Telemetry => "telemetry",
            Self::Nodes => "a description of a cluster",
            Self::Availability => "a history of spot availability",
        }
    }

    /// Where such a file belongs.
    pub fn place(self) -> &'static str {
        match self {
            Self::Requests => "name it as the `trace` of a [services.NAME] table",
            Self::Jobs => "name it as the `trace` of a [jobs.NAME] table",
            Self::Telemetry => {
                "`gpuplan profile` describes it, and a job trace can name it as its `telemetry`"
            }
            Self::Nodes => {
                "give it to `gpuplan init` with your logs, and it becomes today's cluster"
            }
            Self::Availability => "name it as the `availability` of a spot pool",
        }
    }
}
