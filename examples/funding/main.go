// Funding asks a service how much each company has raised.
package main

import (
	"errors"
	"strings"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
)

// A Company is one to ask about.
type Company struct {
	ID string `json:"company_id"`
}

// Funding is what a company has raised.
type Funding struct {
	CompanyID string `json:"company_id"`
	Amount    int64  `json:"amount"`
}

var (
	Companies = weir.NewSource("companies", codec.JSON[Company]())
	Funded    = weir.NewSink("funded", codec.JSON[Funding]())
	Service   = weir.NewResource("funding-api", openClient)
)

// Build wires the pipeline.
func Build(p *weir.Pipeline) {
	companies := weir.Read(p, Companies).Check(hasID)
	weir.Call("find-funding", companies, Service, API.Funding).To(Funded)
}

// hasID refuses what would ask for another path, whose 404 would pass for an amount of 0.
func hasID(c Company) error {
	if strings.TrimSpace(c.ID) == "" || c.ID == "." || c.ID == ".." {
		return errors.New("the company has no usable company_id")
	}
	return nil
}

func main() { app.Main("funding", Build) }
