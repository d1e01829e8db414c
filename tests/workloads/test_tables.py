import pytest

from gemmcheck.support.errors import BadInput


@pytest.mark.parametrize(
    "text",
    [
        "m,n,k,dtype\n4096,128,64,bf16\n",
        "\ufeffM;N;K;DType;;\r\n4096;128;64;BF16;;\r\n;;;;;\r\n",
        "sep=;\nm;n;k;dtype\n4.096;128,0;64;bfloat16",
        "Our shapes, March\n\nk\tM (rows)\tn\tData type\n64\t4 096\t128\ttorch.bfloat16\n",
        '"m", "n", "k", "dtype"\r"4,096", "128.0", "64", "bf16"\r',
        "| m | n | k | dtype |\n|---|---|---|---|\n| 4096 | 128 | 64 | bf16 |\n",
        "```\nm     n    k   dtype\n\uff14\uff10\uff19\uff16  128  64  bf16\n```\n",
        "# n,m,k,dtype\n128,4096,64,bf16\n# done\n",
        "op,batch,m,n,k,dtype,alpha,beta\nmm,1,4096,128,64,bf16,1,0\n",
        "shape,dtype\n4096 x 128 x 64,bf16\nshape,dtype\n",
        "4096,128,64,bf16\n",
        "4096x128x64 bf16\n",
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(listed, text):
    assert listed(text) == {"mm-bf16-4096x128x64": 1}


@pytest.mark.parametrize(
    ("columns", "cells", "problem"),
    [
        ("batch", "4", "bmm-f16-4x3x7x5"),
        ("batch", "1", "mm-f16-3x7x5"),
        ("op,batch", "BMM,1", "bmm-f16-1x3x7x5"),
        ("op", "torch.addmm", "addmm-f16-3x7x5-bias7"),
        ("op,bias", "linear,yes", "addmm-f16-3x7x5-b1:5-bias7"),
        ("bias,beta", 'Mx1,"0,5"', "addmm-f16-3x7x5-bias3x1-beta0.5"),
        ("bias", "MxN", "addmm-f16-3x7x5-bias3x7"),
        ("batch,transA", "2,T", "bmm-f16-2x3x7x5-a15:1:3"),
        ("a_strides", '"8,1"', "mm-f16-3x7x5-a8:1"),
    ],
)
def test_optional_columns_shape_the_problem(listed, columns, cells, problem):
    assert list(listed(f"m,n,k,{columns}\n3,7,5,{cells}\n")) == [problem]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("mm;3;-7;5;f16", "n '-7' is not a whole number"),
        ("mm;3.5;7;5;f16", "m '3.5' is not a whole number"),
        ("mm;4.000;7;5;f16", "ambiguous"),
        ("mm;3;7", "no k"),
        ("Total;3;7;5;f16", "a total"),
        ("mm;3;7;5;", "no dtype"),
        ("mm;3;7;5;f61", "dtype 'f61'"),
        ("conv;3;7;5;f16", "op 'conv'"),
        ("bmm;3;7;5;f16", "needs a batch"),
        ("mm;3;7;5;f16;9", "6 cells"),
        ("mm;1000000;1000000;5;f16", "the limit is 288 GiB"),
        ("mm;" + "9" * 5000 + ";7;5;f16", "limit of 20 digits"),
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_row_is_reported_by_number_and_cause_and_costs_no_other(read, row, cause):
    workload = read(f"op;m;n;k;dtype\n\n{row}\nmm;1;2;3;f16\n")
    assert [str(entry) for entry in workload.entries] == ["mm-f16-1x2x3"]
    ((line, reason),) = workload.skipped
    assert line == 3
    assert cause in reason


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2,3,4,5\n", "add a header"),
        ("m,n,k,M\n1,2,3,4\n", "more than one column for m"),
        ("transA,transB,m,n,k,lda\nN,N,1,2,3,1\n", "column-major"),
        ("m,n\n1,2\n", "columns m, n, k"),
        ("m,n,k\n1,2,3\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(read, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(text)


def test_a_misspelt_column_and_a_missing_dtype_are_noted(read):
    assert read("m,n,k,dtpye,name\n1,2,3,bf16,x\n").notes == (
        "column 'dtpye' is ignored (first on line 2)",
        "no dtype is given, so f16 is assumed (first on line 2)",
    )


def test_long_runs_of_spaces_do_not_stall_the_reader(listed):
    assert listed("1" + " " * 8000 + "2" + " " * 8000 + "!\nm,n,k\n1,2,3\n") == {"mm-f16-1x2x3": 1}


def test_whole_numbers_may_have_a_point_or_an_exponent(listed, read):
    clean = listed("m,n,k,dtype,bias,a_offset\n10,4096,7,f16,4096,8\n")
    assert listed("m,n,k,dtype,bias,a_offset\n1.00E+01,4.096e3,7E+00,f16,4096.0,8.0\n") == clean
    assert "may have been rounded" in str(read("m,n,k\n4.10E+03,8,8\n8,8,8\n").skipped)
