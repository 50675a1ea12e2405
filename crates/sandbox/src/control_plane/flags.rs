//! How Kubernetes is configured. Paths are relative to the control plane's folder.

pub const API_SERVER: &[&str] = &[
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--service-cluster-ip-range=172.20.0.0/24",
    "--tls-cert-file=serving.crt",
    "--tls-private-key-file=serving.key",
    "--token-auth-file=tokens.csv",
    "--authorization-mode=RBAC",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-account-key-file=signing.pub",
    "--service-account-signing-key-file=signing.key",
    "--allow-privileged",
    // A node's other addresses are made up. The stand-in that serves pods' logs gives it this one.
    "--kubelet-preferred-address-types=ExternalIP",
    "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
    // No controller would lift the taint of a new node.
    "--disable-admission-plugins=TaintNodesByCondition",
    // The rest saves time at the start and CPU at rest.
    "--enable-priority-and-fairness=false",
    "--profiling=false",
    "--feature-gates=APIServerIdentity=false",
    "--runtime-config=autoscaling/v1=false,autoscaling/v2=false,certificates.k8s.io/v1=false",
];

/// More of the same saving. 1.31 does not start with either part.
pub const API_SERVER_FROM_1_34: &str =
    "--runtime-config=flowcontrol.apiserver.k8s.io/v1=false,resource.k8s.io/v1=false";

pub const CONTROLLER_MANAGER: &[&str] = &[
    "--kubeconfig=kubeconfig",
    "--secure-port=0",
    "--leader-elect=false",
    // Streaming lists need a newer etcd.
    "--feature-gates=WatchListClient=false",
    "--controllers=garbagecollector,namespace,serviceaccount,deployment,replicaset,daemonset,statefulset,job,\
     disruption,persistentvolume-binder,pv-protection,pvc-protection",
    "--kube-api-qps=500",
    "--kube-api-burst=1000",
];

pub const EAGER_BINDER: &str = "--pvclaimbinder-sync-period=1s";
pub const USUAL_BINDER: &str = "--pvclaimbinder-sync-period=15s";
