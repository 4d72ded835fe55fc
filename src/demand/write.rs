//! Generated traces in the native forms.

use std::io::{self, Write};

use crate::trace::{Availability, JobTrace, RequestTrace};
use crate::units::{Time, rounded};

fn seconds(time: Time) -> String {
    rounded(time.secs(), 3)
}

pub(crate) fn write_requests(trace: &RequestTrace, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "time{}",
        if trace.has_tokens {
            ",input_tokens,output_tokens"
        } else {
            ""
        }
    )?;
    for request in &trace.requests {
        write!(out, "{}", seconds(request.time))?;
        if trace.has_tokens {
            write!(out, ",{},{}", request.input_tokens, request.output_tokens)?;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// Writes the columns that `synth` fills.
pub(crate) fn write_jobs(trace: &JobTrace, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "submit,duration,gpus,cpus,memory,gpu_memory,gpu_util,limit,team"
    )?;
    for job in &trace.jobs {
        let cells = [
            seconds(job.submit),
            seconds(job.duration),
            job.gpus.to_string(),
            job.cpus.to_string(),
            job.memory.to_string(),
            job.gpu_memory
                .map(|size| size.to_string())
                .unwrap_or_default(),
            job.gpu_util
                .map(|share| rounded(share.get(), 2))
                .unwrap_or_default(),
            job.limit.map(seconds).unwrap_or_default(),
            job.team
                .map(|team| trace.labels.text(team).to_owned())
                .unwrap_or_default(),
        ];
        writeln!(out, "{}", cells.join(","))?;
    }
    Ok(())
}

pub(crate) fn write_availability(
    availability: &Availability,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "time,nodes")?;
    for (time, nodes) in &availability.changes {
        writeln!(out, "{},{nodes}", seconds(*time))?;
    }
    Ok(())
}
