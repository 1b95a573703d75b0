// Command etcd is the store of the peer. It is built from its Go module because
// the packaged builds are too old to make a fair comparison.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() {
	etcdmain.Main(os.Args)
}
