apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
clusterDNS: [10.96.0.10]
clusterDomain: cluster.local
resolvConf: ""
# Only the world can reach it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# Housekeeping that emulation cannot afford.
makeIPTablesUtilChains: false
runtimeRequestTimeout: 10m
syncFrequency: 10m
volumeStatsAggPeriod: 1h
containerLogMonitorInterval: 1h
