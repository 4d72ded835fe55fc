//! What a column can mean, and the names that people give to each meaning.

use indexmap::IndexMap;
use serde::Deserialize;

use super::spec::TraceSpec;
use super::table::{Cells, Name, Table};
use crate::diagnostic::{Error, Result, suggest};

macro_rules! fields {
    ($($field:ident $native:literal: $aliases:literal,)*) => {
        /// A key of `columns`, and the name of a column in the native forms.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
        pub(super) enum Field {
            $(#[serde(rename = $native)] $field,)*
        }

        impl Field {
            const ALL: &[Self] = &[$(Self::$field,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$field => $native,)* }
            }

            /// In lower case and without punctuation, the likeliest first.
            fn aliases(self) -> impl Iterator<Item = &'static str> {
                match self { $(Self::$field => $aliases,)* }.split_ascii_whitespace()
            }
        }
    };
}

fields! {
    Time "time": "time arrival arrivaltime arrivedat starttime startedat requesttime receivedat timestamp ts \
        createdat created responsecreated datetime date",
    InputTokens "input_tokens": "inputtokens prompttokens usageprompttokens usageinputtokens \
        responseusageprompttokens responseusageinputtokens responsebodyusageprompttokens contexttokens requesttokens \
        inputlength inputlen promptlength promptlen numprefilltokens numprompttokens inputtoks tokensin isl \
        genaiusageinputtokens inputinputtokencount",
    OutputTokens "output_tokens": "outputtokens completiontokens usagecompletiontokens usageoutputtokens \
        responseusagecompletiontokens responseusageoutputtokens responsebodyusagecompletiontokens generatedtokens \
        responsetokens outputlength outputlen numdecodetokens numoutputtokens outputtoks tokensout osl \
        genaiusageoutputtokens outputoutputtokencount",
    Model "model": "model modelname modelid requestmodel responsemodel responsebodymodel genairequestmodel",
    HashIds "hash_ids": "hashids",
    Latency "latency": "latency responsetime requestduration e2elatency duration elapsed",
    Status "status": "statuscode httpstatus responsestatuscode responsestatus status",
    Submit "submit": "submit submittime submitted submittedat submittedtime submissiontime submitdate submission \
        queuedat creationtime createdat created arrival arrivaltime timestamp time datetime date",
    Duration "duration": "duration runtime elapsed elapsedtime runningtime executiontime jobduration",
    Start "start": "start starttime started startedat scheduledtime",
    End "end": "end endtime ended endedat finish finishtime finished finishedat completedat completiontime",
    Gpus "gpus": "gpus gpu numgpus numgpu gpunum ngpus ngpu gpucount gpurequest gpusrequested requestedgpus \
        numberofgpus allocgpus numchips",
    Id "id": "id jobid",
    Cpus "cpus": "cpus cpu numcpus cpunum ncpus cpucount cpurequest cores vcpus",
    Memory "memory": "memory mem ram",
    GpuMemory "gpu_memory": "gpumemory gpumem vram",
    GpuType "gpu_type": "gputype",
    RecordedOn "recorded_on": "recordedon gpumodel chiptype",
    GpuUtil "gpu_util": "gpuutil gpuutilization gpuutilisation",
    Slice "slice": "slice migprofile",
    Nodes "nodes": "nodes numnodes nodenum nnodes nodecount",
    Limit "limit": "limit timelimit walltimelimit requestedtime walltime",
    Priority "priority": "priority",
    Team "team": "team account tenant project vc group department organization namespace",
    User "user": "user username userid owner",
    Partition "partition": "partition queuename",
    Class "class": "class jobclass jobtype workloadtype",
    Interactive "interactive": "interactive",
    TimedOut "timed_out": "timedout",
    State "state": "state status finalstatus jobstate",
    Wait "wait": "wait waittime queuetime queuewait",
    Eligible "eligible": "eligible eligibletime",
}

impl Field {
    /// Whether any meaning goes by this name.
    pub fn knows(name: &Name) -> bool {
        Self::ALL.iter().flat_map(|field| field.aliases()).any(|alias| name.is(alias))
    }

    pub fn named(name: &Name) -> Option<Self> {
        Self::ALL.iter().copied().find(|field| Name::new(field.name()).key() == name.key())
    }

    pub fn find<'t>(self, table: &'t Table<'t>) -> Option<Cells<'t>> {
        self.aliases().find_map(|alias| table.column(alias))
    }
}

/// The column that holds each field of one table.
pub(super) struct Columns<'t> {
    table: &'t Table<'t>,
    found: IndexMap<Field, Cells<'t>>,
}

impl<'t> Columns<'t> {
    /// By the user's mapping alone if there is one, and otherwise by name.
    pub fn of(table: &'t Table<'t>, spec: &TraceSpec, fields: &[Field], kind: &str) -> Result<Self> {
        let mut found = IndexMap::new();
        if spec.columns.is_empty() {
            found.extend(fields.iter().filter_map(|&field| Some((field, field.find(table)?))));
        }
        for (&field, name) in &spec.columns {
            if !fields.contains(&field) {
                let help = suggest(field.name(), fields.iter().map(|field| field.name()));
                return Err(Error::new(format!("{kind} have no `{}`", field.name())).help(help).under("columns"));
            }
            found.insert(field, table.named(name)?);
        }
        found.values().try_for_each(|cells| table.check_unique(cells))?;
        Ok(Self { table, found })
    }

    pub fn get(&self, field: Field) -> Option<Cells<'t>> {
        self.found.get(&field).copied()
    }

    pub fn set(&mut self, field: Field, cells: Option<Cells<'t>>) {
        match cells {
            Some(cells) => self.found.insert(field, cells),
            None => self.found.shift_remove(&field),
        };
    }

    pub fn required(&self, field: Field) -> Result<Cells<'t>> {
        self.get(field).ok_or_else(|| {
            let (name, columns) = (field.name(), self.table.listed_names());
            let help = format!("name it in the trace's table, as in columns = {{ {name} = \"...\" }}; found {columns}");
            Error::new(format!("no column holds `{name}`")).at(self.table.header_place()).help(help)
        })
    }
}
