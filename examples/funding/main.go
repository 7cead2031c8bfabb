// Funding asks a service how much each company has raised.
package main

import (
	"context"
	"errors"
	"log/slog"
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
	found := weir.Call("find-funding", weir.ProcessFunc("start", companies, start), Service, find)
	weir.ProcessFunc("finish", found, finish).To(Funded)
}

// An Inquiry is a company on its way, with the span that times it. The span is only a value, so it
// outlives a crash as the record does.
type Inquiry struct {
	Company Company
	Found   Funding
	Span    weir.Span
}

func start(c *weir.Context[weir.NoKey, Inquiry], company Company) error {
	span := c.StartSpan("inquiry")
	c.EnterSpan(span)
	c.Emit(Inquiry{Company: company, Span: span})
	return nil
}

func find(api API, ctx context.Context, inquiry Inquiry) (_ Inquiry, err error) {
	inquiry.Found, err = api.Funding(ctx, inquiry.Company)
	return inquiry, err
}

func finish(c *weir.Context[weir.NoKey, Funding], inquiry Inquiry) error {
	c.FinishSpan(inquiry.Span, slog.String("company_id", inquiry.Company.ID))
	c.Emit(inquiry.Found)
	return nil
}

// hasID refuses what would ask for another path, whose 404 would pass for an amount of 0.
func hasID(c Company) error {
	if strings.TrimSpace(c.ID) == "" || c.ID == "." || c.ID == ".." {
		return errors.New("the company has no usable company_id")
	}
	return nil
}

func main() { app.Main("funding", Build) }
