//! A script that starts each language model's engine as the plan has it.

use super::operator::remark;
use crate::results::{DeploymentResult, DesignResult, shell_word};

pub(super) const FILE: &str = "serve.sh";

/// None where no deployment has vLLM or SGLang.
pub(super) fn file(design: &DesignResult) -> Option<(String, String)> {
    let deployments = design
        .deployments()
        .filter(|deployment| deployment.peak_replicas > 0);
    let branches: String = deployments.filter_map(branch).collect();
    let script = format!(
        "#!/bin/sh
# Written by gpuplan for {}
# Starts one replica: sh {FILE} DEPLOYMENT CHECKPOINT [further arguments]
deployment=${{1:?name a deployment}}
checkpoint=${{2:?name a checkpoint}}
shift 2
case $deployment in
{branches}*)
    echo 'the plan has no such deployment' >&2
    exit 2
    ;;
esac
",
        remark(&design.name)
    );
    (!branches.is_empty()).then(|| (FILE.to_owned(), script))
}

fn branch(deployment: &DeploymentResult) -> Option<String> {
    let launch = deployment.launch.as_ref()?;
    let command = launch.command("\"$checkpoint\"")?;
    let mut remarks = vec![format!(
        "{} in {}, on {}.",
        deployment.model,
        launch.precision.unwrap_or_default(),
        deployment.hardware()
    )];
    if launch.nodes > 1 {
        remarks.push(
            "Run it on each node, with the node's rank and the first node's address.".to_owned(),
        );
    }
    if launch.draft_tokens > 0 {
        remarks.push(
            "It drafts with the model's own layers. Name another drafter if it has none."
                .to_owned(),
        );
    }
    let remarks: String = remarks
        .iter()
        .map(|text| format!("    # {}\n", remark(text)))
        .collect();
    // The bracket keeps a name such as `esac` from being read as a keyword.
    Some(format!(
        "({})\n{remarks}    exec {command} \"$@\"\n    ;;\n",
        shell_word(&deployment.name)
    ))
}
