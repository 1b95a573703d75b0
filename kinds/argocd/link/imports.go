package link

import (
	imagev1 "github.com/openshift/api/image/v1"

	"github.com/decklog/decklog/kinds/openshift/image"
)

// LookUpImages has a builder read images from their registries. The reply has a status for each source, in order.
const LookUpImages Topic[image.Lookup, imagev1.ImageStreamImportStatus] = "look-up-images"
