# One namespace writes a dataset. Every namespace labelled datasets=true can read it, as the claim
# "dataset".
apiVersion: efs-operator.io/v1alpha1
kind: EfsStorage
metadata:
  name: datasets
spec:
  dynamicProvisioning: false
  volumes:
    - name: dataset
      owner: {uid: 1000, gid: 1000}
      claims:
        - {namespace: ingest, name: dataset}
      selectedClaims:
        - name: dataset
          namespaceSelector: {matchLabels: {datasets: "true"}}
          readOnly: true
