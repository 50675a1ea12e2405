# A stored spec (`old`) and status, and a new one that is accepted or `refused` with this text.

# Nothing is frozen until the file system has been seen
- old: {spec: {fileSystem: {id: fs-0000000a, kmsKeyId: alias/a, performanceMode: MaxIO}}}
  spec: {fileSystem: {id: fs-0000000b, kmsKeyId: alias/b, availabilityZone: eu-west-1a}}

# Then only the spelling may change
- {status: &seen {fileSystemId: fs-0000000a}, old: {}, spec: {fileSystem: {performanceMode: GeneralPurpose, id: fs-0000000a}}}
- {status: *seen, old: {spec: {fileSystem: {performanceMode: GeneralPurpose}}}}
- {status: *seen, old: {spec: {fileSystem: {backup: false}, tags: {a: b}}}, spec: {}}
- {status: *seen, old: {spec: {fileSystem: {backup: false}}}, spec: {fileSystem: {}}}
- {status: *seen, old: {spec: {storageClasses: [{name: a}]}}, spec: {storageClasses: []}}
- {status: *seen, old: {class: {basePath: /a, gidRange: {start: 1, end: 2}}}, class: {basePath: /b, gidRange: null}}
- {status: *seen, old: {spec: {fileSystem: {kmsKeyId: alias/a}}}, spec: {fileSystem: {kmsKeyId: alias/a, throughput: {mode: Bursting}}}}
- {status: *seen, old: {}, spec: {fileSystem: {kmsKeyId: alias/a}}, refused: spec.fileSystem.kmsKeyId cannot change}
- {status: *seen, old: {spec: {fileSystem: {kmsKeyId: alias/a}}}, spec: {fileSystem: {kmsKeyId: alias/b}}, refused: spec.fileSystem.kmsKeyId cannot change}
- {status: *seen, old: {spec: {fileSystem: {kmsKeyId: alias/a}}}, refused: spec.fileSystem.kmsKeyId cannot change}
- {status: *seen, old: {spec: null}, spec: {fileSystem: {performanceMode: MaxIO}}, refused: spec.fileSystem.performanceMode cannot change}
- {status: *seen, old: {spec: {fileSystem: {performanceMode: MaxIO}}}, spec: null, refused: spec.fileSystem.performanceMode cannot change}
- {status: *seen, old: {spec: {fileSystem: {availabilityZone: eu-west-1a}}}, spec: {fileSystem: null}, refused: spec.fileSystem.availabilityZone cannot change}
- {status: *seen, old: {}, spec: {fileSystem: {id: fs-0000000b}}, refused: spec.fileSystem.id cannot change}
- {status: *seen, old: {spec: {fileSystem: {id: fs-0000000a}}}, spec: {}, refused: spec.fileSystem.id cannot change}

# A lost file system may be replaced by a restored one
- status: &lost
    fileSystemId: fs-0000000a
    conditions: [{type: Ready, status: "False", reason: FileSystemLost, message: gone, lastTransitionTime: "2026-01-01T00:00:00Z"}]
  old: {}
  spec: {fileSystem: {id: fs-0000000b}}
- status:
    fileSystemId: fs-0000000a
    conditions: [{type: Ready, status: "False", reason: FileSystemFailed, message: error, lastTransitionTime: "2026-01-01T00:00:00Z"}]
  old: {}
  spec: {fileSystem: {id: fs-0000000b}}
- {status: *lost, old: {}, spec: {fileSystem: {performanceMode: MaxIO}}, refused: spec.fileSystem.performanceMode cannot change}

# Volumes
- {old: {volume: {}}, volume: {path: data/, directoryPerms: "0700", owner: {uid: 1000, gid: 1000, secondaryGids: []}, claims: [{namespace: a, name: a}]}}
- {old: {volume: {path: /a/b}}, volume: {name: other, path: /c, owner: {uid: 1, gid: 1}}}
- {old: {volume: {}}, volume: {path: /other}, refused: "a volume's path cannot change"}
- {old: {volume: {claims: [{namespace: a, name: a}]}}, volume: {path: /old-name, claims: [{namespace: a, name: a}]}}
- {old: {volume: {path: /a, claims: [{namespace: a, name: a}]}}, volume: {path: /b}, refused: "a volume's path cannot change"}
- {old: {volume: {path: /a/b}}, volume: {}, refused: "a volume's path cannot change"}
- {old: {volume: {}}, volume: {directoryPerms: "750"}, refused: "a volume's directoryPerms cannot change"}
- {old: {volume: {}}, volume: {owner: {uid: 1, gid: 1000}}, refused: "a volume's owner cannot change"}
- {old: {volume: {}}, volume: {owner: {uid: 1000, gid: 1}}, refused: "a volume's owner cannot change"}
- {old: {volume: {}}, volume: {owner: {uid: 1000, gid: 1000, secondaryGids: [1]}}, refused: "a volume's owner cannot change"}
