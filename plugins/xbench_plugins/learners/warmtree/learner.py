"""The WarmTree learner."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from annotated_types import Ge, Gt, Le

import xbench
from xbench_plugins.kernels.arrays import Floats, Ids
from xbench_plugins.kernels.csr import row_sizes
from xbench_plugins.kernels.threads import one_blas_thread
from xbench_plugins.kernels.topk import rank_rows
from xbench_plugins.learners.version_1 import checking
from xbench_plugins.learners.warmtree.candidate_sources import QueryBatch, Source
from xbench_plugins.learners.warmtree.candidates import BLOCK_ROWS, Candidates, gather
from xbench_plugins.learners.warmtree.confidence import Confidence
from xbench_plugins.learners.warmtree.exponent import cheap_exponent
from xbench_plugins.learners.warmtree.fit_sources import SourceTrainer
from xbench_plugins.learners.warmtree.reranker import Examples, fit_reranker, softmax
from xbench_plugins.learners.warmtree.text import LabelTexts, TextReader, Texts, are_made_from, tokeniser_for
from xbench_plugins.learners.warmtree.training_data import ExampleBuilder, held_out_folds
from xbench_plugins.learners.warmtree.version_1 import check_warmtree, converted
from xbench_plugins.learners.warmtree.views import Scaling, View
from xbench_plugins.learners.warmtree.votes import best_first


class WarmTree(xbench.Learner):
    """Pools labels from label trees, similar rows and co-occurrence, and re-ranks them with a small network.

    One fit ranks at every reveal level. The network learns on held-out training rows, under simulated reveal levels,
    how to combine the sources on this data set. Row features and label features are used where there are any.
    A ranking holds no label that the query already has. The method is xbench's own.
    """

    propensity_exponent: Annotated[Annotated[float, Ge(0), Le(4)] | None, xbench.Tune(0.0, 1.5)] = None
    """The order favours rare labels by their inverse propensity to this power: 0 is best for P, and 1 for PSP.

    None takes the largest power, up to 0.5, that costs under a tenth of a point of P@1 and nDCG@5 on held-out rows.
    """
    transductive: bool = False
    """Whether to learn from the other queries' revealed labels too, which takes one fit for each level."""
    candidates: Annotated[int, Ge(1), Le(2000)] = 64
    """The number of labels that are re-ranked for each query. If more are asked for, a wider search adds them."""
    cost: Annotated[float, Gt(0), Le(1e6), xbench.Tune(0.1, 4.0, log=True)] = 0.5
    """The cost C of the trees' classifiers."""
    beam: Annotated[int, Ge(1), Le(10_000)] = 10
    """The number of nodes that a search keeps at each level of a tree. The text tree keeps 60% of that."""
    held_out: Annotated[int, Ge(1)] = 12_000
    """The most training or validation rows that the network learns from."""
    passes: Annotated[int, Ge(0), xbench.Tune(2, 12)] = 7
    """The network's passes over those rows; 0 ranks by the sources' pooled ranks alone."""
    read_text: bool = True
    """Whether to make its own features from the rows' and labels' texts, where there are any."""

    def fit(self, task: xbench.Task) -> Self:
        if len(task.train) < 2:
            raise xbench.Unsupported("it needs at least two training rows")
        random, space = np.random.default_rng(self.random_state), task.label_space
        self.scaling_ = Scaling.fit(task.train)
        train = self.scaling_.view(task.train)
        trainer = SourceTrainer(self.cost, self.beam, self.scaling_, random, self.n_jobs, label_features=space.features)
        if task.split_keys is not None and task.split_keys.ordered:
            train = replace(train, times=task.times)
        if self.read_text and task.train.texts is not None:
            train, trainer = self._with_texts(task, task.train.texts, train, trainer)
        self.reader_ = train.reader
        examples = self._fit_sources(task, train, trainer)

        self.reranker_, self.confidence_, self.exponent_ = None, None, self.propensity_exponent or 0.0
        if examples is not None and len(examples.prior):
            with one_blas_thread():
                self.reranker_ = fit_reranker(examples, self.passes, random, task.log)
                self.confidence_ = Confidence.fit(self.reranker_, examples)
                if self.propensity_exponent is None:
                    self.exponent_ = cheap_exponent(self.reranker_, examples, space.inverse_propensities)
        self.boosts_ = (space.inverse_propensities**self.exponent_).astype(np.float32)
        task.progress(1, 1)
        return self

    def rank(self, queries: xbench.Rows, k: int) -> xbench.Ranking:
        view, labels = self.scaling_.view(queries, self.reader_), len(self.boosts_)
        # The caller allows for known labels in the ranking, and ours has none.
        wanted = labels if k >= labels else k - row_sizes(view.labels).max(initial=0)
        ranking = self._search(view, min(self.candidates, labels), k)
        if wanted <= self.candidates:
            return ranking
        return ranking.followed_by(self._search(view, min(wanted + self.candidates, labels), k + self.candidates), k)

    def diagnostics(self) -> dict[str, float | str]:
        return {"propensity_exponent": self.exponent_}

    def after_load(self, version: int) -> None:
        checking(check_warmtree)(self, version)
        if version < 3:
            self.sources_: list[Source] = [converted(source) for source in self.sources_]
            self.exponent_ = self.propensity_exponent or 0.0
            # The first release had neither, and its models may have been saved again as version 2.
            self.reader_, self.confidence_ = vars(self).get("reader_"), vars(self).get("confidence_")

    def _search(self, view: View, count: int, k: int) -> xbench.Ranking:
        """The k best of `count` candidates."""
        widening = -(-count // self.candidates)

        def fill(start: int, stop: int, labels: Ids, scores: Floats) -> None:
            found = gather(self.sources_, QueryBatch(view.take(slice(start, stop)), int(count), widening=widening))
            labels[start:stop], scores[start:stop] = self._best(found, k)

        return rank_rows(fill, view.size, k, self.n_jobs, max(BLOCK_ROWS // widening, 1))

    def _best(self, found: Candidates, k: int) -> tuple[Ids, Floats]:
        boosts = self.boosts_[found.labels]
        if self.reranker_ is None:
            return best_first(found.labels, softmax(found.prior) * boosts, k)
        prediction = self.reranker_.predict(found.evidence.transpose(0, 2, 1), found.prior)
        labels, scores = best_first(found.labels, prediction.shares * boosts, k)
        if self.confidence_ is not None:
            scores = self.confidence_.scores(scores / self.boosts_[labels], prediction)
        return labels, scores

    def _with_texts(
        self, task: xbench.Task, written: Sequence[str], train: View, trainer: SourceTrainer
    ) -> tuple[View, SourceTrainer]:
        """Read the texts, and set aside the features that only count their words."""
        space, tokeniser = task.label_space, tokeniser_for(written)
        texts, label_texts = Texts.of_rows(task.train, tokeniser), LabelTexts.of_space(space, tokeniser)
        reader = TextReader.fit(texts, label_texts, tokeniser, self.n_jobs)
        are_repeats = are_made_from(task.train.features, written)
        trainer = replace(trainer, reader=reader, label_texts=label_texts, features_repeat_texts=are_repeats)
        if space.features is not None and are_made_from(space.features, space.full_texts() or [""] * space.size):
            trainer = replace(trainer, label_features=None)
        return replace(train, texts=texts, reader=reader), trainer

    def _fit_sources(self, task: xbench.Task, train: View, trainer: SourceTrainer) -> Examples | None:
        """Make examples from each fold, with sources that have not seen it. The last fold's go on to see all rows."""
        builder = ExampleBuilder(trainer)
        queries = task.queries if self.transductive and task.queries and task.queries.labels.nnz else None
        folds = held_out_folds(task, train.features, self.held_out, trainer.random, self.n_jobs)
        if self.reader_ is not None:
            train.space("title", self.n_jobs)  # read once, for every fold
        examples: list[Examples] = []
        stages = trainer.stages(train)
        for done, fold in enumerate(folds, 1):
            task.progress(done, len(folds) + 2)
            if fold is folds[-1]:
                stages = trainer.stages(train, fold)
                sources = next(stages)
            else:
                sources = next(trainer.stages(train.take(np.flatnonzero(~fold))))
            examples += builder.from_held_out(sources, train.take(np.flatnonzero(fold)), queries is not None)
            del sources
        self.sources_ = next(stages)
        if task.validation is not None:
            rows = self.scaling_.view(task.hold_out().sample(self.held_out).rows, self.reader_)
            examples += builder.from_held_out(self.sources_, rows, queries is not None)
        if queries is not None:
            peers = self.scaling_.view(queries, self.reader_)
            self.sources_ += trainer.neighbours(peers, are_peers=True)
            examples += builder.from_queries(self.sources_, peers, self.held_out)
        task.progress(len(folds) + 1, len(folds) + 2)
        return Examples(*map(np.concatenate, zip(*examples, strict=True))) if examples else None
