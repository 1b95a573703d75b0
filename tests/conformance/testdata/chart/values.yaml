revision: release-1
service: true
