"""The rules about shapes and the movement of elements."""

from graphweld.prim import simplify
from tests.prim.goldens import check_pass, check_unchanged

SINK_TRANSPOSES = [simplify.merge_transposes, simplify.transpose_before_broadcast, simplify.compute_before_transpose]


def test_an_empty_result_needs_no_work():
    check_pass(
        simplify.remove_empty,
        before="""
            func(%x: f32[0,3]):
              %0 = exp %x
              return %0
        """,
        after="""
            func(%x: f32[0,3]):
              %0 = const f32[0,3] []
              return %0
        """,
    )


def test_results_made_from_nothing_are_constants():
    check_pass(
        simplify.remove_empty,
        before="""
            func(%x: f32[2,0], %y: f32[0,1], %v: f32[]):
              %0 = reduce %x axes=[1] combine=max
              %1 = reduce %x axes=[1] combine=mul
              %2 = dot %x, %y
              %3 = pad %x, %v padding=[[0,0],[1,2]]
              return %0, %1, %2, %3
        """,
        after="""
            func(%x: f32[2,0], %y: f32[0,1], %v: f32[]):
              %0 = const f32[2] [-inf,-inf]
              %1 = const f32[2] [1.0,1.0]
              %2 = const f32[2,1] [0.0,0.0]
              %3 = reshape %v shape=[1,1]
              %4 = broadcast %3 shape=[2,3]
              return %0, %1, %2, %4
        """,
    )


def test_a_size_that_only_may_be_zero_is_not_empty():
    check_unchanged(
        simplify.remove_empty,
        """
            func[k>=0](%x: f32[2,k]):
              %0 = reduce %x axes=[1] combine=max
              return %0
        """,
    )


def test_an_empty_first_part_does_not_make_a_concat_constant():
    check_unchanged(
        simplify.remove_empty,
        """
            func(%x: f32[0], %y: f32[2]):
              %0 = concat %x, %y axis=0
              return %0
        """,
    )


def test_repeated_reshapes_and_broadcasts_merge():
    check_pass(
        simplify.merge_repeats,
        before="""
            func[n](%x: f32[n,6], %y: f32[1,1]):
              %0 = reshape %x shape=[6*n]
              %1 = reshape %0 shape=[2*n,3]
              %2 = reshape %0 shape=[n,6]
              %3 = broadcast %y shape=[n,1]
              %4 = broadcast %3 shape=[n,4]
              return %1, %2, %4
        """,
        after="""
            func[n](%x: f32[n,6], %y: f32[1,1]):
              %0 = reshape %x shape=[2*n,3]
              %1 = broadcast %y shape=[n,4]
              return %0, %x, %1
        """,
    )


def test_a_reshape_and_a_broadcast_do_not_merge():
    check_unchanged(
        simplify.merge_repeats,
        """
            func(%x: f32[1,3]):
              %0 = broadcast %x shape=[2,3]
              %1 = reshape %0 shape=[3,2]
              return %1
        """,
    )


def test_adjacent_transposes_merge_or_cancel():
    check_pass(
        simplify.merge_transposes,
        before="""
            func(%x: f32[2,3,4]):
              %0 = transpose %x perm=[1,2,0]
              %1 = transpose %0 perm=[0,2,1]
              %2 = transpose %0 perm=[2,0,1]
              return %1, %2
        """,
        after="""
            func(%x: f32[2,3,4]):
              %0 = transpose %x perm=[1,0,2]
              return %0, %x
        """,
    )


def test_transposes_do_not_merge_across_a_reshape():
    check_unchanged(
        simplify.merge_transposes,
        """
            func(%x: f32[2,3]):
              %0 = transpose %x perm=[1,0]
              %1 = reshape %0 shape=[2,3]
              %2 = transpose %1 perm=[1,0]
              return %2
        """,
    )


def test_moving_only_unit_axes_is_a_reshape():
    check_pass(
        simplify.transpose_to_reshape,
        before="""
            func[n](%x: f32[n,1,1,5]):
              %0 = transpose %x perm=[0,3,1,2]
              return %0
        """,
        after="""
            func[n](%x: f32[n,1,1,5]):
              %0 = reshape %x shape=[n,5,1,1]
              return %0
        """,
    )


def test_moving_an_axis_that_only_may_be_one_stays_a_transpose():
    check_unchanged(
        simplify.transpose_to_reshape,
        """
            func[n](%x: f32[n,1,5]):
              %0 = transpose %x perm=[2,1,0]
              return %0
        """,
    )


def test_a_transpose_moves_before_a_broadcast():
    check_pass(
        simplify.transpose_before_broadcast,
        before="""
            func[n](%x: f32[1,3,4]):
              %0 = broadcast %x shape=[n,3,4]
              %1 = transpose %0 perm=[2,0,1]
              return %1
        """,
        after="""
            func[n](%x: f32[1,3,4]):
              %0 = transpose %x perm=[2,0,1]
              %1 = broadcast %0 shape=[4,n,3]
              return %1
        """,
    )


def test_a_transpose_does_not_move_before_a_reshaped_broadcast():
    check_unchanged(
        simplify.transpose_before_broadcast,
        """
            func(%x: f32[1,3]):
              %0 = broadcast %x shape=[2,3]
              %1 = reshape %0 shape=[3,2]
              %2 = transpose %1 perm=[1,0]
              return %2
        """,
    )


def test_work_on_broadcasts_is_done_at_the_smaller_size():
    check_pass(
        simplify.compute_before_broadcast,
        before="""
            func[n](%x: f32[1,3], %y: f32[1,1]):
              %0 = broadcast %x shape=[n,3]
              %1 = broadcast %y shape=[n,3]
              %2 = lt %0, %1
              %3 = convert %2 dtype=i32
              return %3
        """,
        after="""
            func[n](%x: f32[1,3], %y: f32[1,1]):
              %0 = broadcast %y shape=[1,3]
              %1 = lt %x, %0
              %2 = convert %1 dtype=i32
              %3 = broadcast %2 shape=[n,3]
              return %3
        """,
    )


def test_an_outer_product_and_a_full_operand_keep_their_size():
    check_unchanged(
        simplify.compute_before_broadcast,
        """
            func(%x: f32[1,3], %y: f32[2,1], %z: f32[2,3]):
              %0 = broadcast %x shape=[2,3]
              %1 = broadcast %y shape=[2,3]
              %2 = mul %0, %1
              %3 = add %0, %z
              return %2, %3
        """,
    )


def test_transposes_around_elementwise_work_cancel():
    check_pass(
        SINK_TRANSPOSES,
        before="""
            func[n](%x: f32[n,5,3], %y: f32[n,5,3], %bias: f32[1,3,1]):
              %0 = transpose %x perm=[0,2,1]
              %1 = transpose %y perm=[0,2,1]
              %2 = sub %0, %1
              %3 = broadcast %bias shape=[n,3,5]
              %4 = add %2, %3
              %5 = transpose %4 perm=[0,2,1]
              return %5
        """,
        after="""
            func[n](%x: f32[n,5,3], %y: f32[n,5,3], %bias: f32[1,3,1]):
              %0 = sub %x, %y
              %1 = transpose %bias perm=[0,2,1]
              %2 = broadcast %1 shape=[n,5,3]
              %3 = add %0, %2
              return %3
        """,
    )


def test_a_rotation_moves_after_elementwise_work():
    check_pass(
        SINK_TRANSPOSES,
        before="""
            func(%x: f32[2,3,4]):
              %0 = transpose %x perm=[1,2,0]
              %1 = neg %0
              return %1
        """,
        after="""
            func(%x: f32[2,3,4]):
              %0 = neg %x
              %1 = transpose %0 perm=[1,2,0]
              return %1
        """,
    )


def test_operands_that_are_transposed_differently_or_not_at_all_stay():
    check_unchanged(
        SINK_TRANSPOSES,
        """
            func(%x: f32[2,2,2], %y: f32[2,2,2]):
              %0 = transpose %x perm=[1,2,0]
              %1 = transpose %y perm=[2,0,1]
              %2 = add %0, %1
              %3 = add %0, %y
              return %2, %3
        """,
    )


def test_zero_padding_joins_a_convolution():
    check_pass(
        simplify.pad_inside_conv,
        before="""
            func[n](%x: f32[1,n+2,2], %w: f32[3,2,4]):
              %0 = const f32[] [0.0]
              %1 = pad %x, %0 padding=[[0,0],[1,2],[0,0]]
              %2 = conv %1, %w dilations=[1] groups=1 padding=[[3,0]] strides=[2]
              return %2
        """,
        after="""
            func[n](%x: f32[1,n+2,2], %w: f32[3,2,4]):
              %0 = conv %x, %w dilations=[1] groups=1 padding=[[4,2]] strides=[2]
              return %0
        """,
    )


def test_padding_with_another_or_an_unknown_value_stays():
    check_unchanged(
        simplify.pad_inside_conv,
        """
            func(%x: f32[1,5,2], %w: f32[3,2,4], %v: f32[]):
              %0 = const f32[] [1.0]
              %1 = pad %x, %0 padding=[[0,0],[1,1],[0,0]]
              %2 = conv %1, %w dilations=[1] groups=1 padding=[[0,0]] strides=[1]
              %3 = pad %x, %v padding=[[0,0],[1,1],[0,0]]
              %4 = conv %3, %w dilations=[1] groups=1 padding=[[0,0]] strides=[1]
              return %2, %4
        """,
    )


def test_padding_of_the_batch_or_the_channels_stays():
    check_unchanged(
        simplify.pad_inside_conv,
        """
            func(%x: f32[1,5,2], %w: f32[3,2,4], %deeper: f32[3,3,4]):
              %0 = const f32[] [0.0]
              %1 = pad %x, %0 padding=[[0,1],[1,1],[0,0]]
              %2 = conv %1, %w dilations=[1] groups=1 padding=[[0,0]] strides=[1]
              %3 = pad %x, %0 padding=[[0,0],[1,1],[1,0]]
              %4 = conv %3, %deeper dilations=[1] groups=1 padding=[[0,0]] strides=[1]
              return %2, %4
        """,
    )
