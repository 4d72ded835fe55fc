//! What a column can mean, and the names that people give to each meaning.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;
use serde::Deserialize;

use crate::table::{Cells, Name, Table};

macro_rules! fields {
    ($($field:ident $native:literal: $aliases:literal,)*) => {
        /// A key of `columns`, and the name of a column in the native forms.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, schemars::JsonSchema)]
        pub(crate) enum Field {
            $(#[serde(rename = $native)] $field,)*
        }

        impl Field {
            pub const ALL: &[Self] = &[$(Self::$field,)*];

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
    Time "time": "time arrival arrivaltime arrivedat starttime startedat receivedat timestamp ts \
        createdat created responsecreated datetime eventtime timegenerated start requestts arrivalts date minute \
        hour period interval bucket timeiso8601 timelocal msec requesttime",
    InputTokens "input_tokens": "inputtokens prompttokens usageprompttokens usageinputtokens \
        responseusageprompttokens responseusageinputtokens responsebodyusageprompttokens contexttokens requesttokens \
        inputlength inputlen promptlength promptlen numprefilltokens numprompttokens inputtoks tokensin isl \
        genaiusageinputtokens inputinputtokencount usagemetadataprompttokencount promptevalcount prompttokencount \
        inputtokencount numinputtokens",
    OutputTokens "output_tokens": "outputtokens completiontokens usagecompletiontokens usageoutputtokens \
        responseusagecompletiontokens responseusageoutputtokens responsebodyusagecompletiontokens generatedtokens \
        responsetokens outputlength outputlen numdecodetokens numoutputtokens outputtoks tokensout osl \
        genaiusageoutputtokens outputoutputtokencount usagemetadatacandidatestokencount evalcount \
        outputtokencount",
    TotalTokens "total_tokens": "totaltokens usagetotaltokens",
    Model "model": "model modelname modelid requestmodel responsemodel responsebodymodel genairequestmodel modelgroup",
    HashIds "hash_ids": "hashids",
    CachedTokens "cached_tokens": "cachedtokens numcachedtokens prompttokensdetailscachedtokens \
        usageprompttokensdetailscachedtokens usageinputtokensdetailscachedtokens \
        responseusageprompttokensdetailscachedtokens responseusageinputtokensdetailscachedtokens \
        responsebodyusageprompttokensdetailscachedtokens metadatausageobjectprompttokensdetailscachedtokens \
        metainfocachedtokens usagemetadatacachedcontenttokencount cachedprompttokens cachedinputtokens \
        cachereadinputtokens usagecachereadinputtokens responseusagecachereadinputtokens genaiusagecachereadinputtokens",
    CacheWrites "cache_writes": "cachewrites cachecreationinputtokens usagecachecreationinputtokens \
        responseusagecachecreationinputtokens",
    Conversation "conversation": "conversation conversationid threadid chatid sessionid",
    Latency "latency": "latency responsetime requestduration e2elatency totallatency duration elapsed",
    Ttft "ttft": "ttft timetofirsttoken firsttokenlatency",
    Status "status": "statuscode httpstatus responsestatuscode responsestatus responsecode status errorcode errorstatus errortype error errormessage",
    ErrorCode "error_code": "errorcode metadataerrorinformationerrorcode errorinformationerrorcode",
    Method "method": "method httpmethod requestmethod httprequestmethod",
    Requests "requests": "requests requestcount numrequests nrequests nummodelrequests totalrequests requeststotal calls count \
        invocations rpm rps qps qpm requestsperminute requestspermin requestspersecond requestspersec \
        requestsperhour requestsperday requestrate rate",
    MeanInputTokens "mean_input_tokens": "meaninputtokens avginputtokens averageinputtokens meanprompttokens \
        avgprompttokens inputtokensmean inputtokensavg",
    MeanOutputTokens "mean_output_tokens": "meanoutputtokens avgoutputtokens averageoutputtokens \
        meancompletiontokens avgcompletiontokens outputtokensmean outputtokensavg",
    Submit "submit": "submit submittime submitted submittedat submittedtime submissiontime submitdate submission \
        queuedat creationtime createdat created arrival arrivaltime timestamp time datetime date",
    Duration "duration": "duration runtime elapsed elapsedtime runningtime executiontime jobduration",
    Start "start": "start starttime started startedat scheduledtime startdate",
    End "end": "end endtime ended endedat finish finishtime finished finishedat completedat completiontime deletiontime enddate",
    Gpus "gpus": "gpus gpu numgpus numgpu gpunum ngpus ngpu gpucount gpurequest gpusrequested requestedgpus \
        numberofgpus allocgpus numchips",
    Id "id": "id jobid",
    JobName "name": "jobname name",
    Cpus "cpus": "cpus cpu numcpus cpunum ncpus cpucount cpurequest cores vcpus",
    Memory "memory": "memory mem ram",
    GpuMemory "gpu_memory": "gpumemory gpumem vram",
    GpuType "gpu_type": "gputype gpuspec",
    RecordedOn "recorded_on": "recordedon gpumodel chiptype",
    GpuUtil "gpu_util": "gpuutil gpuutilization gpuutilisation",
    Slice "slice": "slice migprofile",
    Nodes "nodes": "nodes numnodes nodenum nnodes nodecount",
    Limit "limit": "limit timelimit walltimelimit requestedtime walltime",
    Priority "priority": "priority",
    Team "team": "team teamid account tenant project vc group department organization namespace cluster",
    User "user": "user username userid owner",
    Partition "partition": "partition queuename",
    Qos "qos": "qos",
    Class "class": "class jobclass jobtype workloadtype",
    Interactive "interactive": "interactive",
    TimedOut "timed_out": "timedout",
    State "state": "state status finalstatus jobstate podphase",
    Wait "wait": "wait waittime queuetime queuewait",
    Eligible "eligible": "eligible eligibletime",
}

impl Field {
    /// Whether any meaning goes by this name.
    pub fn knows(name: &Name) -> bool {
        static ALIASES: LazyLock<FxHashSet<&str>> = LazyLock::new(|| {
            Field::ALL
                .iter()
                .flat_map(|field| field.aliases())
                .collect()
        });
        ALIASES.contains(name.key()) || ALIASES.contains(name.stem())
    }

    pub fn goes_by(self, name: &Name) -> bool {
        self.aliases().any(|alias| name.is(alias))
    }

    pub fn named(name: &Name) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|field| Name::new(field.name()).key() == name.key())
    }

    pub fn find<'t>(self, table: &'t Table<'t>) -> Option<Cells<'t>> {
        self.aliases().find_map(|alias| table.column(alias))
    }
}
