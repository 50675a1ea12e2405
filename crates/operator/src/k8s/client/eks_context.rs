//! What a kubeconfig shows of an EKS cluster, as the AWS CLI, eksctl and aws-iam-authenticator's
//! users write it.

use efs_operator_planner::iam::Arn;
use kube::config::Kubeconfig;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EksContext<'a> {
    pub name: &'a str,
    pub region: Option<&'a str>,
    pub account: Option<&'a str>,
}

impl<'a> EksContext<'a> {
    pub fn of(file: &'a Kubeconfig, context: Option<&str>) -> Option<Self> {
        let wanted = context.or(file.current_context.as_deref())?;
        let named = file.contexts.iter().find(|named| named.name == wanted)?;
        let context = named.context.as_ref()?;
        let cluster = context.cluster.as_str();
        let (name, region, account) = match Arn::parse(cluster) {
            Some(arn) if arn.service == "eks" => {
                (arn.id_of("cluster")?, Some(arn.region), Some(arn.account))
            }
            _ => match cluster.split('.').collect::<Vec<_>>()[..] {
                [name, region, "eksctl", "io"] => (name, Some(region), None),
                _ => (name_for_plugin(file, context.user.as_ref()?)?, None, None),
            },
        };
        Some(Self {
            name,
            region,
            account,
        })
    }
}

fn name_for_plugin<'a>(file: &'a Kubeconfig, user: &str) -> Option<&'a str> {
    let user = file.auth_infos.iter().find(|named| named.name == user)?;
    let arguments = user.auth_info.as_ref()?.exec.as_ref()?.args.as_ref()?;
    let mut words = arguments.iter().flat_map(|word| word.splitn(2, '='));
    words.find(|word| ["--cluster-name", "--cluster-id", "-i"].contains(word))?;
    words.next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cluster_comes_from_the_chosen_context() {
        let file = Kubeconfig::from_yaml(
            "
current-context: cli
contexts:
- {name: cli, context: {cluster: 'arn:aws:eks:eu-west-1:123456789012:cluster/one'}}
- {name: eksctl, context: {cluster: two.eu-west-2.eksctl.io}}
- {name: plugin, context: {cluster: other, user: aws}}
- {name: kind, context: {cluster: kind}}
users:
- {name: aws, user: {exec: {command: aws, args: [eks, get-token, --cluster-name=three]}}}
",
        )
        .unwrap();
        let of =
            |context| EksContext::of(&file, context).map(|it| (it.name, it.region, it.account));
        assert_eq!(
            of(None),
            Some(("one", Some("eu-west-1"), Some("123456789012")))
        );
        assert_eq!(of(Some("eksctl")), Some(("two", Some("eu-west-2"), None)));
        assert_eq!(of(Some("plugin")), Some(("three", None, None)));
        assert_eq!(of(Some("kind")), None);
    }
}
