// Ops and spellings that JAX does not emit. Each function checks itself.

func.func @batch_norm() {
  %x = util.unfoldable_constant dense<[[1.0, 10.0], [3.0, 30.0]]> : tensor<2x2xf32>
  %scale = util.unfoldable_constant dense<[2.0, 1.0]> : tensor<2xf32>
  %offset = util.unfoldable_constant dense<[0.0, 5.0]> : tensor<2xf32>
  %y:3 = "stablehlo.batch_norm_training"(%x, %scale, %offset) {epsilon = 0.0 : f32, feature_index = 1 : i64} : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>)
  check.expect_almost_eq_const(%y#0, dense<[[-2.0, 4.0], [2.0, 6.0]]> : tensor<2x2xf32>) : tensor<2x2xf32>
  check.expect_almost_eq_const(%y#2, dense<[1.0, 100.0]> : tensor<2xf32>) : tensor<2xf32>
  %g:3 = "stablehlo.batch_norm_grad"(%x, %scale, %y#1, %y#2, %x) {epsilon = 3.0 : f32, feature_index = 1 : i64} : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>)
  check.expect_almost_eq_const(%g#0, dense<[[-0.75, -0.0287], [0.75, 0.0287]]> : tensor<2x2xf32>) : tensor<2x2xf32>
  check.expect_almost_eq_const(%g#1, dense<[1.0, 19.70659]> : tensor<2xf32>) : tensor<2xf32>
  check.expect_almost_eq_const(%g#2, dense<[4.0, 40.0]> : tensor<2xf32>) : tensor<2xf32>
  return
}

func.func @dynamic_forms() {
  %x = flow.tensor.dynamic_constant dense<[1, 2, 3, 4, 5]> : tensor<5xi32> -> tensor<?xi32>
  %one = util.unfoldable_constant dense<1> : tensor<1xi64>
  %two = util.unfoldable_constant dense<2> : tensor<1xi64>
  %five = util.unfoldable_constant dense<5> : tensor<1xi64>
  %crop = util.unfoldable_constant dense<-1> : tensor<1xi64>
  %nine = util.unfoldable_constant dense<9> : tensor<i32>
  %s = stablehlo.real_dynamic_slice %x, %one, %five, %two : (tensor<?xi32>, tensor<1xi64>, tensor<1xi64>, tensor<1xi64>) -> tensor<?xi32>
  %p = stablehlo.dynamic_pad %s, %nine, %one, %crop, %two : (tensor<?xi32>, tensor<i32>, tensor<1xi64>, tensor<1xi64>, tensor<1xi64>) -> tensor<4xi32>
  check.expect_eq_const(%p, dense<[9, 2, 9, 9]> : tensor<4xi32>) : tensor<4xi32>
  %at = util.unfoldable_constant dense<[4, 0]> : tensor<2xi32>
  %g = "stablehlo.dynamic_gather"(%x, %at, %two) {dimension_numbers = #stablehlo.gather<offset_dims = [0], start_index_map = [0], index_vector_dim = 1>} : (tensor<?xi32>, tensor<2xi32>, tensor<1xi64>) -> tensor<2x2xi32>
  check.expect_eq_const(%g, dense<[[4, 1], [5, 2]]> : tensor<2x2xi32>) : tensor<2x2xi32>
  %i = stablehlo.dynamic_iota %five, dim = 0 : (tensor<1xi64>) -> tensor<?xi32>
  %d = stablehlo.dot %x, %i, precision = [DEFAULT, DEFAULT] : (tensor<?xi32>, tensor<?xi32>) -> tensor<i32>
  check.expect_eq_const(%d, dense<40> : tensor<i32>) : tensor<i32>
  %n = stablehlo.get_dimension_size %s, dim = 0 : (tensor<?xi32>) -> tensor<i32>
  check.expect_eq_const(%n, dense<2> : tensor<i32>) : tensor<i32>
  %b = stablehlo.dynamic_broadcast_in_dim %nine, %two, dims = [] : (tensor<i32>, tensor<1xi64>) -> tensor<?xi32>
  %sum = stablehlo.add %b, %s : (tensor<?xi32>, tensor<?xi32>) -> tensor<2xi32>
  check.expect_eq_const(%sum, dense<[11, 13]> : tensor<2xi32>) : tensor<2xi32>
  return
}

func.func @reversed_and_dynamic_convolution() {
  %x = util.unfoldable_constant dense<[[[1], [2], [3]]]> : tensor<1x3x1xi32>
  %w = util.unfoldable_constant dense<[[[10]], [[1]]]> : tensor<2x1x1xi32>
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[f, b, 0], window = {reverse = [1]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x3x1xi32>, tensor<2x1x1xi32>) -> tensor<1x1x2xi32>
  check.expect_eq_const(%y, dense<[[[21, 32]]]> : tensor<1x1x2xi32>) : tensor<1x1x2xi32>
  %pads = util.unfoldable_constant dense<[[1, -1]]> : tensor<1x2xi64>
  %z = "stablehlo.dynamic_conv"(%x, %w, %pads) {dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>, batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x3x1xi32>, tensor<2x1x1xi32>, tensor<1x2xi64>) -> tensor<1x2x1xi32>
  check.expect_eq_const(%z, dense<[[[1], [12]]]> : tensor<1x2x1xi32>) : tensor<1x2x1xi32>
  return
}

func.func @reductions_that_start_elsewhere_or_widen() {
  %x = util.unfoldable_constant dense<[[100, 100], [-1, 3]]> : tensor<2x2xi8>
  %start = util.unfoldable_constant dense<7> : tensor<i8>
  %y = stablehlo.reduce(%x init: %start) across dimensions = [1] : (tensor<2x2xi8>, tensor<i8>) -> tensor<2xi32>
   reducer(%a: tensor<i32>, %b: tensor<i32>) {
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }
  check.expect_eq_const(%y, dense<[207, 9]> : tensor<2xi32>) : tensor<2xi32>
  %z = stablehlo.reduce(%x init: %start) applies stablehlo.or across dimensions = [0, 1] : (tensor<2x2xi8>, tensor<i8>) -> tensor<i8>
  check.expect_eq_const(%z, dense<-1> : tensor<i8>) : tensor<i8>
  %w = stablehlo.reduce(%x init: %start) applies stablehlo.xor across dimensions = [] : (tensor<2x2xi8>, tensor<i8>) -> tensor<2x2xi8>
  check.expect_eq_const(%w, dense<[[99, 99], [-8, 4]]> : tensor<2x2xi8>) : tensor<2x2xi8>
  return
}

func.func @scatter_of_two_tensors() {
  %a = util.unfoldable_constant dense<0> : tensor<4xi32>
  %b = util.unfoldable_constant dense<1.0> : tensor<4xf32>
  %at = util.unfoldable_constant dense<[0, 1, 3]> : tensor<3xui8>
  %u = util.unfoldable_constant dense<[[1, 2], [3, 4], [5, 6]]> : tensor<3x2xi32>
  %v = stablehlo.convert %u : (tensor<3x2xi32>) -> tensor<3x2xf32>
  %y:2 = "stablehlo.scatter"(%a, %b, %at, %u, %v) ({
  ^bb0(%i: tensor<i32>, %f: tensor<f32>, %j: tensor<i32>, %g: tensor<f32>):
    %k = stablehlo.subtract %i, %j : tensor<i32>
    %h = stablehlo.multiply %f, %g : tensor<f32>
    stablehlo.return %k, %h : tensor<i32>, tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>} : (tensor<4xi32>, tensor<4xf32>, tensor<3xui8>, tensor<3x2xi32>, tensor<3x2xf32>) -> (tensor<4xi32>, tensor<4xf32>)
  check.expect_eq_const(%y#0, dense<[-1, -5, -4, 0]> : tensor<4xi32>) : tensor<4xi32>
  check.expect_eq_const(%y#1, dense<[1.0, 6.0, 4.0, 1.0]> : tensor<4xf32>) : tensor<4xf32>
  return
}

func.func @branches_tuples_and_tokens() {
  %no = util.unfoldable_constant dense<false> : tensor<i1>
  %x = util.unfoldable_constant dense<(1.0, 2.0)> : tensor<complex<f32>>
  %token = stablehlo.create_token : !stablehlo.token
  %later = stablehlo.after_all %token, %token : !stablehlo.token
  %pair = "stablehlo.if"(%no) ({
    %t = stablehlo.tuple %x, %token : tuple<tensor<complex<f32>>, !stablehlo.token>
    stablehlo.return %t : tuple<tensor<complex<f32>>, !stablehlo.token>
  }, {
    %c = chlo.conj %x : tensor<complex<f32>> -> tensor<complex<f32>>
    %t = stablehlo.tuple %c, %later : tuple<tensor<complex<f32>>, !stablehlo.token>
    stablehlo.return %t : tuple<tensor<complex<f32>>, !stablehlo.token>
  }) : (tensor<i1>) -> tuple<tensor<complex<f32>>, !stablehlo.token>
  %y = stablehlo.get_tuple_element %pair[0] : (tuple<tensor<complex<f32>>, !stablehlo.token>) -> tensor<complex<f32>>
  check.expect_almost_eq_const(%y, dense<(1.0, -2.0)> : tensor<complex<f32>>) : tensor<complex<f32>>
  %far = util.unfoldable_constant dense<-3> : tensor<i32>
  %k = "stablehlo.case"(%far) ({
    %c = stablehlo.constant dense<5> : tensor<ui32>
    stablehlo.return %c : tensor<ui32>
  }, {
    %c = stablehlo.replica_id : tensor<ui32>
    stablehlo.return %c : tensor<ui32>
  }) : (tensor<i32>) -> tensor<ui32>
  check.expect_eq_const(%k, dense<0> : tensor<ui32>) : tensor<ui32>
  return
}

func.func @chlo_broadcasts() {
  %x = util.unfoldable_constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %y = util.unfoldable_constant dense<[2.0, 3.0]> : tensor<2xf32>
  %rows = chlo.broadcast_multiply %x, %y {broadcast_dimensions = array<i64: 0>} : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  %less = chlo.broadcast_compare %x, %y {comparison_direction = #chlo<comparison_direction LT>} : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2x2xi1>
  %half = "chlo.constant_like"(%y) {value = 0.5 : f32} : (tensor<2xf32>) -> tensor<2xf32>
  %z = chlo.broadcast_select %less, %half, %rows : (tensor<2x2xi1>, tensor<2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  check.expect_eq_const(%z, dense<[[0.5, 0.5], [9.0, 12.0]]> : tensor<2x2xf32>) : tensor<2x2xf32>
  %e = stablehlo.einsum %x, %y, config = "ij,i->j" : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2xf32>
  check.expect_eq_const(%e, dense<[11.0, 16.0]> : tensor<2xf32>) : tensor<2xf32>
  return
}

func.func @booleans_and_narrow_floats() {
  %p = util.unfoldable_constant dense<[true, true, false, false]> : tensor<4xi1>
  %q = util.unfoldable_constant dense<[true, false, true, false]> : tensor<4xi1>
  %sum = stablehlo.add %p, %q : tensor<4xi1>
  %above = stablehlo.compare GT, %p, %q, UNSIGNED : (tensor<4xi1>, tensor<4xi1>) -> tensor<4xi1>
  %neither = stablehlo.not %sum : tensor<4xi1>
  %some = stablehlo.xor %above, %neither : tensor<4xi1>
  %h = stablehlo.convert %some : (tensor<4xi1>) -> tensor<4xbf16>
  %s = stablehlo.logistic %h : tensor<4xbf16>
  %r = stablehlo.round_nearest_afz %s : tensor<4xbf16>
  check.expect_eq_const(%s, dense<[0.5, 0.7305, 0.5, 0.7305]> : tensor<4xbf16>) : tensor<4xbf16>
  check.expect_eq_const(%r, dense<1.0> : tensor<4xbf16>) : tensor<4xbf16>
  %bits = stablehlo.bitcast_convert %h : (tensor<4xbf16>) -> tensor<i64>
  check.expect_eq_const(%bits, dense<0x3F8000003F800000> : tensor<i64>) : tensor<i64>
  %d = stablehlo.dot_general %p, %q, contracting_dims = [0] x [0] : (tensor<4xi1>, tensor<4xi1>) -> tensor<i1>
  check.expect_eq_const(%d, dense<true> : tensor<i1>) : tensor<i1>
  return
}

func.func @integer_powers() {
  %x = util.unfoldable_constant dense<[-2, -1, 0, 3, 3, 1]> : tensor<6xi32>
  %y = util.unfoldable_constant dense<[3, -3, -1, -1, 21, -5]> : tensor<6xi32>
  %z = stablehlo.power %x, %y : tensor<6xi32>
  check.expect_eq_const(%z, dense<[-8, -1, 0, 0, 1870418611, 1]> : tensor<6xi32>) : tensor<6xi32>
  return
}

func.func @upper_cholesky() {
  %a = util.unfoldable_constant dense<[[4.0, 2.0], [99.0, 10.0]]> : tensor<2x2xf32>
  %u = stablehlo.cholesky %a : tensor<2x2xf32>
  check.expect_almost_eq_const(%u, dense<[[2.0, 1.0], [0.0, 3.0]]> : tensor<2x2xf32>) : tensor<2x2xf32>
  return
}

func.func @uniform_integers_stay_in_range() {
  %low = util.unfoldable_constant dense<-2> : tensor<i32>
  %high = util.unfoldable_constant dense<3> : tensor<i32>
  %shape = util.unfoldable_constant dense<500> : tensor<1xi64>
  %x = stablehlo.rng %low, %high, %shape, distribution = UNIFORM : (tensor<i32>, tensor<i32>, tensor<1xi64>) -> tensor<500xi32>
  %most = stablehlo.reduce(%x init: %low) applies stablehlo.maximum across dimensions = [0] : (tensor<500xi32>, tensor<i32>) -> tensor<i32>
  %least = stablehlo.reduce(%x init: %high) applies stablehlo.minimum across dimensions = [0] : (tensor<500xi32>, tensor<i32>) -> tensor<i32>
  check.expect_eq_const(%most, dense<2> : tensor<i32>) : tensor<i32>
  check.expect_eq_const(%least, dense<-2> : tensor<i32>) : tensor<i32>
  return
}

func.func @shape_dialect() {
  %x = flow.tensor.dynamic_constant dense<[[1], [2]]> : tensor<2x1xi32> -> tensor<?x1xi32>
  %row = shape.const_shape [3] : tensor<1xindex>
  %own = shape.shape_of %x : tensor<?x1xi32> -> tensor<2xindex>
  %fits = shape.cstr_broadcastable %own, %row : tensor<2xindex>, tensor<1xindex>
  %y = shape.assuming %fits -> (tensor<?x3xi32>) {
    %both = shape.broadcast %own, %row : tensor<2xindex>, tensor<1xindex> -> tensor<2xindex>
    %wide = stablehlo.dynamic_broadcast_in_dim %x, %both, dims = [0, 1] : (tensor<?x1xi32>, tensor<2xindex>) -> tensor<?x3xi32>
    shape.assuming_yield %wide : tensor<?x3xi32>
  }
  %z = tensor.cast %y : tensor<?x3xi32> to tensor<2x3xi32>
  check.expect_eq_const(%z, dense<[[1, 1, 1], [2, 2, 2]]> : tensor<2x3xi32>) : tensor<2x3xi32>
  return
}

func.func @quantized_weights_and_activations() {
  %x = util.unfoldable_constant dense<[[1.2, -300.0]]> : tensor<1x2xf32>
  %w = stablehlo.constant() {value = dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>} : () -> tensor<2x2x!quant.uniform<i8<-127:127>:f32:1, {1.0, 0.5}>>
  %q = stablehlo.uniform_quantize %x : (tensor<1x2xf32>) -> tensor<1x2x!quant.uniform<i8:f32, 5.0e-01:-120>>
  %y = stablehlo.dot_general %q, %w, contracting_dims = [1] x [0] : (tensor<1x2x!quant.uniform<i8:f32, 5.0e-01:-120>>, tensor<2x2x!quant.uniform<i8<-127:127>:f32:1, {1.0, 0.5}>>) -> tensor<1x2x!quant.uniform<i32:f32, 0.25>>
  %z = stablehlo.uniform_dequantize %y : (tensor<1x2x!quant.uniform<i32:f32, 0.25>>) -> tensor<1x2xf32>
  check.expect_eq_const(%z, dense<[[-11.0, -7.0]]> : tensor<1x2xf32>) : tensor<1x2xf32>
  return
}
