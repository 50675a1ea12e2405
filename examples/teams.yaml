# Ten teams serve themselves. Each class works only in the namespaces with its team's label.
apiVersion: efs-operator.io/v1alpha1
kind: EfsStorage
metadata:
  name: teams
spec:
  storageClasses:
    - {name: team-a, provisioner: Operator, basePath: /teams/a, namespaceSelector: {matchLabels: {team: a}}}
    - {name: team-b, provisioner: Operator, basePath: /teams/b, namespaceSelector: {matchLabels: {team: b}}}
    - {name: team-c, provisioner: Operator, basePath: /teams/c, namespaceSelector: {matchLabels: {team: c}}}
    - {name: team-d, provisioner: Operator, basePath: /teams/d, namespaceSelector: {matchLabels: {team: d}}}
    - {name: team-e, provisioner: Operator, basePath: /teams/e, namespaceSelector: {matchLabels: {team: e}}}
    - {name: team-f, provisioner: Operator, basePath: /teams/f, namespaceSelector: {matchLabels: {team: f}}}
    - {name: team-g, provisioner: Operator, basePath: /teams/g, namespaceSelector: {matchLabels: {team: g}}}
    - {name: team-h, provisioner: Operator, basePath: /teams/h, namespaceSelector: {matchLabels: {team: h}}}
    - {name: team-i, provisioner: Operator, basePath: /teams/i, namespaceSelector: {matchLabels: {team: i}}}
    - {name: team-j, provisioner: Operator, basePath: /teams/j, namespaceSelector: {matchLabels: {team: j}}}
