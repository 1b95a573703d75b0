resource: configmaps
