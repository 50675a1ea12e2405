//! What the chart renders, and what it refuses.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use anyhow::Result;
use efs_operator_sandbox::process::scratch_folder;
use efs_operator_sandbox::{install, manifests, project_path};
use serde_json::{Value, json};

use crate::tools::{OPERATOR, chart, container, offline, only, output, render};

const ROLE: &str = "arn:aws:iam::123456789012:role/one";

fn args(values: &Value) -> Result<Vec<String>> {
    Ok(serde_json::from_value(
        container(&render(values)?)["args"].clone(),
    )?)
}

#[test]
fn the_chart_passes_lint_and_has_the_operators_version() -> Result<()> {
    let everything = json!({"serviceMonitor": {"enabled": true}, "alerts": {"enabled": true}});
    offline(&["lint", "--strict"], &chart(), &everything)?;
    let about = &manifests::documents(&fs::read_to_string(chart().join("Chart.yaml"))?)?[0];
    assert_eq!(about["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(about["appVersion"], env!("CARGO_PKG_VERSION"));
    Ok(())
}

#[test]
fn every_flag_of_run_has_a_value() -> Result<()> {
    let values = json!({
        "vpcId": "vpc-0a1b2c3d",
        "oidcIssuer": "https://issuer.example/id/1",
        "driverRoleArn": "arn:aws:iam::123456789012:role/driver",
        "rolePath": "/teams/",
        "permissionsBoundary": "arn:aws:iam::123456789012:policy/boundary",
        "tags": {"team": "data"},
        "logLibraries": true,
    });
    let args = args(&values)?;
    let passed: BTreeSet<_> = args
        .iter()
        .filter_map(|arg| Some(arg.split_once('=')?.0))
        .collect();

    let help = output(Command::new(OPERATOR).args(["run", "--help"]))?;
    let options = help
        .lines()
        .filter(|line| line.trim_start().starts_with('-') && !line.starts_with("       "));
    let mut flags: BTreeSet<_> = options
        .filter_map(|line| {
            line.split([' ', '[', '='])
                .find(|word| word.starts_with("--"))
        })
        .collect();
    // A pod has no kubeconfig.
    flags.retain(|flag| !["--help", "--context", "--kubeconfig"].contains(flag));
    assert_eq!(passed, flags);

    // clap checks the values that come before --help.
    output(Command::new(OPERATOR).args(&args).arg("--help")).map(drop)
}

#[test]
fn text_stays_text() -> Result<()> {
    let text = "a: {{ .Release.Name }} \"b\" 'c' #d\n---\nkind: Secret";
    let values = json!({
        "clusterName": 12_345_678,
        "image": {"repository": "registry.example:5000/efs-operator", "tag": 1_234_567},
        "tags": {"équipe": "a: b=c - @d", "empty": ""},
        "oidcIssuer": text,
        "rolePath": "/$(HOME)/",
        "podAnnotations": {"note": text},
        "serviceAccount": {"annotations": {"note": text}},
    });
    let objects = render(&values)?;
    assert_eq!(objects.len(), render(&json!({}))?.len());
    assert_eq!(
        container(&objects)["image"],
        "registry.example:5000/efs-operator:1234567"
    );
    assert_eq!(
        only(&objects, "ServiceAccount")["metadata"]["annotations"]["note"],
        text
    );
    assert_eq!(
        only(&objects, "Deployment")["spec"]["template"]["metadata"]["annotations"]["note"],
        text
    );
    let args = args(&values)?;
    let issuer = format!("--oidc-issuer={text}");
    for arg in [
        "--cluster-name=12345678",
        "--role-path=/$$(HOME)/",
        "--tag=équipe=a: b=c - @d",
        "--tag=empty=",
        &issuer,
    ] {
        assert!(args.iter().any(|it| it == arg), "{arg} is not in {args:?}");
    }
    Ok(())
}

#[test]
fn bad_values_are_refused_by_name() {
    let other_role = json!({"annotations": {"eks.amazonaws.com/role-arn": "two"}});
    for (values, words) in [
        (json!({"clusterName": null}), "set clusterName"),
        (
            json!({"clusterName": "arn:aws:eks:eu-west-1:123456789012:cluster/demo"}),
            "/clusterName",
        ),
        (json!({"clustername": "demo"}), "'clustername' not allowed"),
        (json!({"image": null}), "set image.repository"),
        (
            json!({"image": {"repository": "efs-operator:1"}}),
            "move it to image.tag",
        ),
        (json!({"image": {"tag": 1.5}}), "/image/tag"),
        (json!({"image": {"architecture": "x86_64"}}), "'amd64'"),
        (json!({"region": "eu-west-1a"}), "/region"),
        (json!({"roleArn": "efs-operator"}), "/roleArn"),
        (
            json!({"roleArn": ROLE, "serviceAccount": other_role}),
            "different roles",
        ),
        (json!({"driverIdentity": "IRSA"}), "'pod-identity'"),
        (
            json!({"driverNamespace": "a\" || true"}),
            "/driverNamespace",
        ),
        (json!({"tags": {"enabled": true}}), "/tags/enabled"),
        (json!({"tags": {"team": "a,b=c"}}), "/tags/team"),
        (json!({"tags": {"a=b": "c"}}), "a=b"),
        (json!({"httpAddress": "8080"}), "/httpAddress"),
        (json!({"leaderElection": false}), "set replicas to 1"),
    ] {
        let refusal = render(&values).expect_err(words).to_string();
        assert!(refusal.contains(words), "{values}: {refusal}");
    }
}

#[test]
fn optional_parts_follow_their_switches() -> Result<()> {
    let kinds = |values: &Value| -> Result<BTreeSet<String>> {
        Ok(render(values)?
            .iter()
            .filter_map(|it| Some(it["kind"].as_str()?.to_owned()))
            .collect())
    };
    let usual = kinds(&json!({}))?;
    for (values, changed) in [
        (
            json!({"serviceMonitor": {"enabled": true}}),
            vec!["Service", "ServiceMonitor"],
        ),
        (json!({"alerts": {"enabled": true}}), vec!["PrometheusRule"]),
        (
            json!({"admissionPolicy": {"enabled": false}}),
            vec![
                "ValidatingAdmissionPolicy",
                "ValidatingAdmissionPolicyBinding",
            ],
        ),
    ] {
        assert_eq!(Vec::from_iter(&kinds(&values)? ^ &usual), changed);
    }
    let objects =
        render(&json!({"serviceMonitor": {"enabled": true, "labels": {"release": "prometheus"}}}))?;
    assert_eq!(
        only(&objects, "ServiceMonitor")["metadata"]["labels"]["release"],
        "prometheus"
    );
    Ok(())
}

#[test]
fn the_pod_has_a_token_and_a_role_only_under_irsa() -> Result<()> {
    let annotated = json!({"annotations": {"eks.amazonaws.com/role-arn": ROLE}});
    let own = json!([{"name": "AWS_ROLE_ARN", "value": "own"}]);
    for (values, expected) in [
        (json!({}), None),
        (json!({"roleArn": ROLE}), Some(ROLE)),
        (json!({"serviceAccount": annotated}), Some(ROLE)),
        (json!({"roleArn": ROLE, "env": own}), Some("own")),
    ] {
        let objects = render(&values)?;
        let variable = |name: &str| {
            let env = container(&objects)["env"].as_array().into_iter().flatten();
            Vec::from_iter(
                env.filter(|it| it["name"] == name)
                    .filter_map(|it| it["value"].as_str()),
            )
        };
        assert_eq!(variable("AWS_ROLE_ARN"), Vec::from_iter(expected));
        let folder = container(&objects)["volumeMounts"][0]["mountPath"].as_str();
        assert_eq!(folder.is_some(), expected.is_some(), "{values}");
        let token = folder.map(|folder| format!("{folder}/token"));
        assert_eq!(
            variable("AWS_WEB_IDENTITY_TOKEN_FILE"),
            Vec::from_iter(token)
        );
    }
    Ok(())
}

#[test]
fn the_chart_refuses_what_is_older_than_the_oldest_tested_kubernetes() -> Result<()> {
    let on = |version| {
        offline(
            &["template", "--kube-version", version],
            &chart(),
            &json!({}),
        )
    };
    on("v1.31.0-eks-a737599")?;
    let refusal = on("v1.30.14").unwrap_err().to_string();
    assert!(refusal.contains("kubeVersion"), "{refusal}");
    Ok(())
}

#[test]
fn a_chart_that_lost_its_link_says_so() -> Result<()> {
    let folder = scratch_folder("chart-alone")?;
    let copy = folder.path().join("efs-operator");
    output(Command::new("cp").arg("-RP").arg(chart()).arg(&copy))?;
    fs::remove_file(copy.join("config"))?;
    let refusal = offline(&["template"], &copy, &json!({})).unwrap_err();
    assert!(refusal.to_string().contains("helm package"), "{refusal}");
    Ok(())
}

#[test]
fn the_chart_and_the_kustomize_base_agree() -> Result<()> {
    // They differ in labels, and in how the container gets its image and its settings.
    let essence = |mut objects: Vec<Value>| {
        objects.retain(|object| object["kind"] != "Namespace" && object["kind"] != "ConfigMap");
        for object in &mut objects {
            object["metadata"] =
                json!([object["metadata"]["namespace"], object["metadata"]["name"]]);
            if let Some(template) = object.pointer_mut("/spec/template") {
                template["metadata"].take();
                for key in ["image", "imagePullPolicy", "args", "env", "envFrom"] {
                    template["spec"]["containers"][0][key].take();
                }
            }
        }
        objects.sort_by_key(|object| format!("{}{}", object["kind"], object["metadata"]));
        objects
    };
    let mut kustomize = Command::new(install::kubernetes_program("kubectl")?);
    let base = output(
        kustomize
            .arg("kustomize")
            .arg(project_path("config/default")),
    )?;
    // EKS's webhook adds no role to a container that has either of its variables under `env`.
    assert_eq!(container(&manifests::documents(&base)?)["env"], Value::Null);
    let (base, chart) = (
        essence(manifests::documents(&base)?),
        essence(render(&json!({"roleArn": ROLE}))?),
    );
    assert_eq!(base.len(), chart.len());
    for (from_base, from_chart) in base.iter().zip(&chart) {
        assert_eq!(from_base, from_chart);
    }
    Ok(())
}
