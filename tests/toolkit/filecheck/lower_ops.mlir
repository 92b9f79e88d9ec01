// PASSES: lower-ops

// CHECK-LABEL: func @add_n_of_one
// CHECK-NEXT: return %arg0
func.func @add_n_of_one(%a: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.AddN"(%a) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// CHECK-LABEL: func @add_n_of_two
// CHECK-NEXT: %[[SUM:.*]] = "tf.AddV2"(%arg0, %arg1)
// CHECK-NEXT: return %[[SUM]]
func.func @add_n_of_two(%a: tensor<2xf32>, %b: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.AddN"(%a, %b) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// CHECK-LABEL: func @add_n_of_three
// CHECK-NEXT: %[[AB:.*]] = "tf.AddV2"(%arg0, %arg1)
// CHECK-NEXT: %[[SUM:.*]] = "tf.AddV2"(%[[AB]], %arg2)
// CHECK-NEXT: return %[[SUM]]
func.func @add_n_of_three(%a: tensor<*xf32>, %b: tensor<*xf32>, %c: tensor<*xf32>) -> tensor<*xf32> {
  %0 = "tf.AddN"(%a, %b, %c) : (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}

// CHECK-LABEL: func @add_n_of_five
// CHECK-NEXT: %[[AB:.*]] = "tf.AddV2"(%arg0, %arg1)
// CHECK-NEXT: %[[CD:.*]] = "tf.AddV2"(%arg2, %arg3)
// CHECK-NEXT: %[[ABCD:.*]] = "tf.AddV2"(%[[AB]], %[[CD]])
// CHECK-NEXT: %[[SUM:.*]] = "tf.AddV2"(%[[ABCD]], %arg4)
// CHECK-NEXT: return %[[SUM]]
func.func @add_n_of_five(%a: tensor<f32>, %b: tensor<f32>, %c: tensor<f32>, %d: tensor<f32>, %e: tensor<f32>) -> tensor<f32> {
  %0 = "tf.AddN"(%a, %b, %c, %d, %e) : (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: func @add_n_of_variants_stays
// CHECK-NEXT: "tf.AddN"(%arg0, %arg0)
!list = tensor<!tf_type.variant<tensor<2xf32>>>
func.func @add_n_of_variants_stays(%a: !list) -> !list {
  %0 = "tf.AddN"(%a, %a) : (!list, !list) -> !list
  return %0 : !list
}

// CHECK-LABEL: func @ones_like_unranked
// CHECK-DAG: %[[ONE:.*]] = "tf.Const"() <{value = dense<1> : tensor<i32>}>
// CHECK-DAG: %[[SHAPE:.*]] = "tf.Shape"(%arg0) : (tensor<*xi32>) -> tensor<{{.}}xi64>
// CHECK: %[[ONES:.*]] = "tf.BroadcastTo"(%[[ONE]], %[[SHAPE]]) {{.*}} -> tensor<*xi32>
// CHECK-NEXT: return %[[ONES]]
func.func @ones_like_unranked(%x: tensor<*xi32>) -> tensor<*xi32> {
  %0 = "tf.OnesLike"(%x) : (tensor<*xi32>) -> tensor<*xi32>
  return %0 : tensor<*xi32>
}

// CHECK-LABEL: func @zeros_like_dynamic
// CHECK-DAG: %[[ZERO:.*]] = "tf.Const"() <{value = dense<0.000000e+00> : tensor<f32>}>
// CHECK-DAG: %[[SHAPE:.*]] = "tf.Shape"(%arg0) : (tensor<?x2xf32>) -> tensor<2xi64>
// CHECK: "tf.BroadcastTo"(%[[ZERO]], %[[SHAPE]]) {{.*}} -> tensor<?x2xf32>
func.func @zeros_like_dynamic(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %0 = "tf.ZerosLike"(%x) : (tensor<?x2xf32>) -> tensor<?x2xf32>
  return %0 : tensor<?x2xf32>
}

// CHECK-LABEL: func @fill
// CHECK-NEXT: "tf.BroadcastTo"(%arg1, %arg0)
func.func @fill(%dims: tensor<2xi64>, %value: tensor<f32>) -> tensor<?x?xf32> {
  %0 = "tf.Fill"(%dims, %value) : (tensor<2xi64>, tensor<f32>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// CHECK-LABEL: func @square_and_reciprocal
// CHECK-DAG: %[[SQUARE:.*]] = "tf.Mul"(%arg0, %arg0)
// CHECK-DAG: %[[ONE:.*]] = "tf.Const"() <{value = dense<1.000000e+00>
// CHECK: "tf.RealDiv"(%[[ONE]], %[[SQUARE]])
func.func @square_and_reciprocal(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.Square"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.Reciprocal"(%0) : (tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// CHECK-LABEL: func @complex_squared_difference
// CHECK-NEXT: %[[D:.*]] = "tf.Sub"(%arg0, %arg1)
// CHECK-NEXT: %[[CONJ:.*]] = "tf.Conj"(%[[D]])
// CHECK-NEXT: "tf.Mul"(%[[D]], %[[CONJ]])
!z = tensor<3xcomplex<f32>>
func.func @complex_squared_difference(%x: !z, %y: !z) -> !z {
  %0 = "tf.SquaredDifference"(%x, %y) : (!z, !z) -> !z
  return %0 : !z
}

// CHECK-LABEL: func @div_no_nan
// CHECK-DAG: %[[IS_ZERO:.*]] = "tf.Equal"(%arg1,
// CHECK-DAG: %[[QUOTIENT:.*]] = "tf.RealDiv"(%arg0, %arg1)
// CHECK: "tf.SelectV2"(%[[IS_ZERO]], %{{cst[_0-9]*}}, %[[QUOTIENT]])
func.func @div_no_nan(%x: tensor<2xf32>, %y: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.DivNoNan"(%x, %y) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// CHECK-LABEL: func @l2_loss_needs_a_rank
// CHECK-DAG: "tf.L2Loss"(%arg1)
// CHECK-DAG: %[[SQUARES:.*]] = "tf.Mul"(%arg0, %arg0)
// CHECK-DAG: %[[AXES:.*]] = "tf.Const"() <{value = dense<[0, 1]> : tensor<2xi32>}>
// CHECK: %[[SUM:.*]] = "tf.Sum"(%[[SQUARES]], %[[AXES]])
// CHECK: "tf.RealDiv"(%[[SUM]],
func.func @l2_loss_needs_a_rank(%x: tensor<?x?xf32>, %y: tensor<*xf32>) -> (tensor<f32>, tensor<f32>) {
  %0 = "tf.L2Loss"(%y) : (tensor<*xf32>) -> tensor<f32>
  %1 = "tf.L2Loss"(%x) : (tensor<?x?xf32>) -> tensor<f32>
  return %0, %1 : tensor<f32>, tensor<f32>
}

// CHECK-LABEL: func @bias_add_grad
// CHECK-NEXT: %[[AXES:.*]] = "tf.Const"() <{value = dense<[0, 2, 3]> : tensor<3xi32>}>
// CHECK-NEXT: "tf.Sum"(%arg0, %[[AXES]])
func.func @bias_add_grad(%x: tensor<2x3x4x5xf32>) -> tensor<3xf32> {
  %0 = "tf.BiasAddGrad"(%x) <{data_format = "NCHW"}> : (tensor<2x3x4x5xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// CHECK-LABEL: func @pad_and_size
// CHECK: %[[ZERO:.*]] = "tf.Const"() <{value = dense<0.000000e+00> : tensor<f32>}>
// CHECK: %[[PADDED:.*]] = "tf.PadV2"(%arg0, %arg1, %[[ZERO]])
// CHECK: %[[SHAPE:.*]] = "tf.Shape"(%[[PADDED]])
// CHECK: "tf.Prod"(%[[SHAPE]],
func.func @pad_and_size(%x: tensor<3xf32>, %paddings: tensor<1x2xi32>) -> tensor<i32> {
  %0 = "tf.Pad"(%x, %paddings) : (tensor<3xf32>, tensor<1x2xi32>) -> tensor<?xf32>
  %1 = "tf.Size"(%0) : (tensor<?xf32>) -> tensor<i32>
  return %1 : tensor<i32>
}

// CHECK-LABEL: func @is_nan
// CHECK-NEXT: "tf.NotEqual"(%arg0, %arg0)
func.func @is_nan(%x: tensor<3xf32>) -> tensor<3xi1> {
  %0 = "tf.IsNan"(%x) : (tensor<3xf32>) -> tensor<3xi1>
  return %0 : tensor<3xi1>
}

// CHECK-LABEL: func @is_inf
// CHECK-DAG: %[[ABS:.*]] = "tf.Abs"(%arg0)
// CHECK-DAG: %[[INF:.*]] = "tf.Const"() <{value = dense<0x7F800000> : tensor<f32>}>
// CHECK: "tf.Equal"(%[[ABS]], %[[INF]])
func.func @is_inf(%x: tensor<3xf32>) -> tensor<3xi1> {
  %0 = "tf.IsInf"(%x) : (tensor<3xf32>) -> tensor<3xi1>
  return %0 : tensor<3xi1>
}

// CHECK-LABEL: func @round_of_integers
// CHECK-NEXT: return %arg0
func.func @round_of_integers(%x: tensor<3xi32>) -> tensor<3xi32> {
  %0 = "tf.Round"(%x) : (tensor<3xi32>) -> tensor<3xi32>
  return %0 : tensor<3xi32>
}

// CHECK-LABEL: func @sparse_cross_entropy
// CHECK: "tf.OneHot"(%arg1,
// CHECK: dense<0x7FC00000>
// CHECK-DAG: "tf.LogSoftmax"(%arg0)
// CHECK-DAG: %[[SOFTMAX:.*]] = "tf.Softmax"(%arg0)
// CHECK: "tf.Sub"(%[[SOFTMAX]],
func.func @sparse_cross_entropy(%logits: tensor<2x3xf32>, %labels: tensor<2xi32>) -> (tensor<2xf32>, tensor<2x3xf32>) {
  %0:2 = "tf.SparseSoftmaxCrossEntropyWithLogits"(%logits, %labels) : (tensor<2x3xf32>, tensor<2xi32>) -> (tensor<2xf32>, tensor<2x3xf32>)
  return %0#0, %0#1 : tensor<2xf32>, tensor<2x3xf32>
}

// -----
// PASSES: lower-ops,fold

// CHECK-LABEL: func @rounds_half_to_even
// CHECK-NEXT: dense<[-2.000000e+00, 0.000000e+00, 2.000000e+00, 2.000000e+00, 3.000000e+00]>
// CHECK-NEXT: return
func.func @rounds_half_to_even() -> tensor<5xf32> {
  %x = arith.constant dense<[-1.5, 0.5, 1.5, 2.5, 2.6]> : tensor<5xf32>
  %0 = "tf.Round"(%x) : (tensor<5xf32>) -> tensor<5xf32>
  return %0 : tensor<5xf32>
}
